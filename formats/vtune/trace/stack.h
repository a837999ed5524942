// A stack as the collector records it: three registers, and the words that look like code or stack addresses. Most
// records are deltas, with the changed words up to and including one unchanged word:
//
//     previous   outermost  a b c d e      innermost
//     record                    c x y z
//     now                   a b c x y z
#pragma once

#include "formats/recording.h"
#include "formats/vtune/trace/record.h"

typedef ARRAY(struct raw_stack_word) trace_words;

// Zero-initialize before the first record.
struct trace_stack {
    uint64_t ip, sp, frame_pointer;
    bool is_32_bit;
    bool is_complete;  // No outer words are missing.
    trace_words words; // Outermost first.
    trace_words decoded_words;
};

// Returns false if `record` is corrupt or does not match the previous stack. Only verified words are then retained.
bool trace_stack_apply(struct trace_stack *stack, const struct trace_record *record);
// Call after a gap, when the base stack of the next delta is unknown.
void trace_stack_invalidate(struct trace_stack *stack);
// The result's `words` are valid until `stack` changes.
struct raw_user_state trace_stack_get_user_state(const struct trace_stack *stack, bool is_windows);
void trace_stack_release(struct trace_stack *stack);
