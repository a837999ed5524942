// The options that a report or an output format supports. plan.c rejects an option whose bit is not set.
#pragma once

enum capability : unsigned {
    CAN_GROUP = 1 << 0,             // -group-by
    CAN_SORT = 1 << 1,              // -sort-asc, -sort-desc
    CAN_SELECT_COLUMNS = 1 << 2,    // -column
    CAN_LIMIT = 1 << 3,             // -limit
    CAN_APPLY_THRESHOLD = 1 << 4,   // -cumulative-threshold-percent
    CAN_APPLY_MIN_PERCENT = 1 << 5, // -min-percent
    CAN_COMPARE = 1 << 6,           // A second -r
    CAN_COMBINE_RUNS = 1 << 7,      // -runs
    CAN_SHOW_SOURCE = 1 << 8,       // -source-object
    CAN_SHOW_PERCENT = 1 << 9,      // -show-as percent, -normalize
    CAN_SHOW_INCLUSIVE = 1 << 10,   // -inclusive
    CAN_ADD_METRICS = 1 << 11,      // -metric
    CAN_BIN_TIME = 1 << 12,         // The timeline's -report-knob values
    CAN_SELECT_MEASURE = 1 << 13,   // -measure
    CAN_SELECT_EVENT = 1 << 14,     // -event
    CAN_HIDE_FRAMES = 1 << 15,      // -hide

    // Common combinations.
    SAMPLE_CAPABILITIES = CAN_SELECT_MEASURE | CAN_SELECT_EVENT | CAN_HIDE_FRAMES,
    TABLE_CAPABILITIES = CAN_SORT | CAN_SELECT_COLUMNS | CAN_LIMIT,
    METRIC_TABLE_CAPABILITIES = TABLE_CAPABILITIES | SAMPLE_CAPABILITIES | CAN_GROUP | CAN_COMPARE | CAN_SHOW_PERCENT,
    FLAT_TABLE_CAPABILITIES = METRIC_TABLE_CAPABILITIES | CAN_APPLY_THRESHOLD | CAN_APPLY_MIN_PERCENT |
                              CAN_COMBINE_RUNS | CAN_SHOW_SOURCE | CAN_SHOW_INCLUSIVE | CAN_ADD_METRICS,
    HARDWARE_TABLE_CAPABILITIES =
        TABLE_CAPABILITIES | CAN_GROUP | CAN_COMPARE | CAN_APPLY_THRESHOLD | CAN_APPLY_MIN_PERCENT,
};
