// Modal dialogs: a text viewer, a menu and a line editor.
#pragma once

#include "reporter/tui/display/text_view.h"

// Erases the terminal, and draws the title bar and the hint bar. Returns the area between them.
struct area draw_window_frame(const char *title, const char *corner_text, const char *hints);

// Escape and Enter close the dialog. A graphic character also closes it, and is pushed back for the screen below.
void dialog_show_text(const char *title, text_view_writer *write, const void *content);
// `*selected_index` is also the initial cursor position. Returns false if the user cancels.
bool dialog_show_menu(const char *title, const string_list *labels, size_t *selected_index);

// Draws the screen behind the input line, given the text typed so far.
typedef void dialog_draw_callback(void *context, const char *typed_text);
// Returns false if the user cancels.
bool dialog_read_line(const char *prompt, dialog_draw_callback *draw, void *context, struct strbuf *input);
