// The key binding table, from which the help text and the menu are also generated.
#pragma once

#include "reporter/tui/session.h"

// Dispatches `key` to the current screen, or else to its bound action. An error becomes the screen's message.
void dispatch_key(struct session *session, int key);
