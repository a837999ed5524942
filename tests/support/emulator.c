#include "tests/support/emulator.h"

// libvterm 0.2 changed the type of the fallback table and the parameters of its string callbacks.
#if VTERM_VERSION_MAJOR == 0 && VTERM_VERSION_MINOR < 2
typedef VTermParserCallbacks fallback_table;
#define OSC_PARAMETERS const char *, size_t, void *
#define DCS_PARAMETERS const char *, size_t, void *
#else
typedef VTermStateFallbacks fallback_table;
#define OSC_PARAMETERS int, VTermStringFragment, void *
#define DCS_PARAMETERS const char *, size_t, VTermStringFragment, void *
#endif

static void *allocate_test_memory(size_t size, void *)
{
    return allocate_zeroed(size);
}

static void ignore_free(void *, void *)
{
}

static int record_color_use(VTermRect rectangle, void *context)
{
    struct emulator *emulator = context;
    VTermScreenCell cell;
    VTermPos position = {.row = rectangle.start_row, .col = rectangle.start_col};
    if (vterm_screen_get_cell(vterm_obtain_screen(emulator->terminal), position, &cell) && cell.chars[0])
        emulator->has_used_color |= !VTERM_COLOR_IS_DEFAULT_FG(&cell.fg) || !VTERM_COLOR_IS_DEFAULT_BG(&cell.bg);
    return true;
}

static int record_property(VTermProp property, VTermValue *value, void *context)
{
    struct emulator *emulator = context;
    // On leaving the alternate screen, libvterm restores a saved cursor visibility. xterm does not, so ignore it.
    bool is_restored_value = emulator->is_restoring_cursor;
    emulator->is_restoring_cursor = property == VTERM_PROP_ALTSCREEN && !value->boolean;
    if (property == VTERM_PROP_CURSORVISIBLE && !is_restored_value)
        emulator->is_cursor_hidden = !value->boolean;
    else if (property == VTERM_PROP_ALTSCREEN)
        emulator->is_on_alternate_screen = value->boolean;
    else if (property == VTERM_PROP_TITLE || property == VTERM_PROP_ICONNAME)
        fail_msg("the terminal received a sequence that sets the window title");
    return true;
}

static int reject_bell(void *)
{
    fail_msg("the terminal received BEL");
    return false;
}

static int reject_control_character(unsigned char character, void *)
{
    fail_msg("the terminal received the unknown control character %#x", character);
    return false;
}

static int reject_csi_sequence(const char *, const long *, int, const char *, char final_byte, void *)
{
    if (final_byte != 't') // XTWINOPS: xterm's smcup and rmcup push and pop the window title.
        fail_msg("the terminal received an unknown CSI sequence with the final byte '%c'", final_byte);
    return true;
}

static int reject_osc_sequence(OSC_PARAMETERS)
{
    fail_msg("the terminal received an unknown OSC sequence");
    return false;
}

static int reject_dcs_sequence(DCS_PARAMETERS)
{
    fail_msg("the terminal received an unknown DCS sequence");
    return false;
}

void emulator_init(struct emulator *emulator, int width, int height)
{
    static VTermAllocatorFunctions allocator = {.malloc = allocate_test_memory, .free = ignore_free};
    static const VTermScreenCallbacks callbacks = {
        .damage = record_color_use, .settermprop = record_property, .bell = reject_bell};
    static const fallback_table fallbacks = {.control = reject_control_character,
                                             .csi = reject_csi_sequence,
                                             .osc = reject_osc_sequence,
                                             .dcs = reject_dcs_sequence};
    *emulator = (struct emulator){
        .terminal = vterm_new_with_allocator(height, width, &allocator, nullptr), .width = width, .height = height};
    vterm_set_utf8(emulator->terminal, true);
    VTermScreen *screen = vterm_obtain_screen(emulator->terminal);
    vterm_screen_enable_altscreen(screen, true);
    vterm_screen_set_callbacks(screen, &callbacks, emulator);
    vterm_screen_set_unrecognised_fallbacks(screen, &fallbacks, nullptr);
    vterm_screen_reset(screen, true);
}

void emulator_resize(struct emulator *emulator, int width, int height)
{
    emulator->width = width;
    emulator->height = height;
    vterm_set_size(emulator->terminal, height, width);
}

void emulator_write(struct emulator *emulator, const char *bytes, size_t size)
{
    assert_int_equal(vterm_input_write(emulator->terminal, bytes, size), size);
}

const char *emulator_get_text(const struct emulator *emulator)
{
    constexpr size_t MAX_UTF8_SIZE = 4;
    size_t capacity = (size_t)emulator->width * VTERM_MAX_CHARS_PER_CELL * MAX_UTF8_SIZE;
    char *row_text = allocate_zeroed(capacity);
    SCOPED_STRBUF(screen_text);
    for (int row = 0; row < emulator->height; row++) {
        VTermRect rectangle = {.start_row = row, .end_row = row + 1, .end_col = emulator->width};
        size_t size = vterm_screen_get_text(vterm_obtain_screen(emulator->terminal), row_text, capacity, rectangle);
        while (size && row_text[size - 1] == ' ')
            size--;
        strbuf_appendf(&screen_text, "%s%.*s", row ? "\n" : "", (int)size, row_text);
    }
    return format_string("%s", strbuf_get_string(&screen_text));
}
