#include "formats/vtune/xml.h"

#include "base/os/file.h"

#include <libxml/parser.h>

constexpr int XML_SIZE_LIMIT = 16 << 20;

struct error *xml_load_file(const char *path, xmlDoc **out)
{
    SCOPED_STRBUF(content);
    TRY(file_load(path, XML_SIZE_LIMIT, &content));
    // VTune uses a prefix that it never declares, which is an error to libxml2 but not a fatal one.
    SCOPED(xml)
    xmlDoc *document = xmlReadMemory(strbuf_get_string(&content), (int)content.length, nullptr, nullptr,
                                     XML_PARSE_NONET | XML_PARSE_NOERROR | XML_PARSE_NOWARNING);
    if (!document)
        return error_new("%s is not well-formed XML", path);
    if (document->intSubset)
        return error_new("%s has a document type, which VTune never writes", path);
    *out = TAKE(document);
    return nullptr;
}

static bool has_local_name(const xmlChar *full_name, const char *name)
{
    const char *colon = strrchr((const char *)full_name, ':');
    return string_equals(colon ? colon + 1 : (const char *)full_name, name);
}

static xmlNode *get_next_element(xmlNode *element)
{
    xmlNode *next = xmlFirstElementChild(element);
    for (; !next && element && element->type == XML_ELEMENT_NODE; element = element->parent)
        next = xmlNextElementSibling(element);
    return next;
}

xmlNode *xml_find_next_element(xmlDoc *document, xmlNode *previous_element, const char *name)
{
    xmlNode *element = previous_element ? get_next_element(previous_element) : xmlDocGetRootElement(document);
    while (element && !has_local_name(element->name, name))
        element = get_next_element(element);
    return element;
}

static const char *get_text_content(const xmlNode *first_child)
{
    return first_child && first_child->type == XML_TEXT_NODE ? (const char *)first_child->content : nullptr;
}

const char *xml_get_text(const xmlNode *element)
{
    return element ? get_text_content(element->children) : nullptr;
}

const char *xml_get_attribute(const xmlNode *element, const char *name)
{
    for (const xmlAttr *attribute = element ? element->properties : nullptr; attribute; attribute = attribute->next)
        if (has_local_name(attribute->name, name))
            return get_text_content(attribute->children);
    return nullptr;
}
