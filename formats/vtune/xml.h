// Parser for VTune's small XML files. A file with a DOCTYPE is rejected, so no entity is ever expanded or fetched.
#pragma once

#include "base/error.h"

#include <libxml/tree.h>

[[nodiscard]] struct error *xml_load_file(const char *path, xmlDoc **out);
// Returns the next element called `name` in document order, or nullptr. Starts at the root if `previous_element` is
// nullptr.
xmlNode *xml_find_next_element(xmlDoc *document, xmlNode *previous_element, const char *name);
// Both return nullptr if the value is absent. The attribute's namespace prefix is ignored.
const char *xml_get_text(const xmlNode *element);
const char *xml_get_attribute(const xmlNode *element, const char *name);

// For SCOPED(xml).
static inline void xml_cleanup(xmlDoc **document)
{
    xmlFreeDoc(*document);
}
