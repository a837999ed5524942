#include "formats/sample.h"

void sample_sink_release(struct sample_sink *sink)
{
    strbuf_release(&sink->range_buffer);
    strbuf_release(&sink->callchain_buffer);
    array_cleanup(&sink->labels);
    array_cleanup(&sink->values);
    array_cleanup(&sink->branches);
    sched_event_log_release(&sink->sched_events);
}
