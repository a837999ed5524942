// Process identities and address spaces by time, across fork, exec, pid reuse, mmap and munmap.
#include "finalize/import/process_tracker.h"
#include "tests/support/harness.h"

constexpr int32_t PARENT_PID = 10;
constexpr int32_t CHILD_PID = 20;
constexpr uint64_t BASE_ADDRESS = 0x10000;
constexpr uint64_t MAPPING_SIZE = 0x3000;
static const char *const UNMAPPED_NAME = "[Unknown]";

struct fixture {
    struct recording *recording;
    struct module_table modules;
    struct process_tracker tracker;
};

static void fixture_init(struct fixture *fixture, const struct sideband_event *events, size_t event_count)
{
    *fixture = (struct fixture){.recording = recording_create("test")};
    for (size_t i = 0; i < event_count; i++)
        recording_add_sideband_event(fixture->recording, events[i]);
    module_table_init(&fixture->modules, fixture->recording, &(struct input){.fingerprint = ""});
    process_tracker_build(&fixture->tracker, fixture->recording, &fixture->modules);
}

static void fixture_release(struct fixture *fixture)
{
    process_tracker_release(&fixture->tracker);
    module_table_release(&fixture->modules);
    recording_destroy(fixture->recording);
}

static struct sideband_event make_exec(uint64_t time, int32_t pid, const char *name)
{
    return (struct sideband_event){time, SIDEBAND_EXEC, pid, pid, .name = name};
}

static struct sideband_event make_fork(uint64_t time, int32_t pid, int32_t tid)
{
    return (struct sideband_event){time, SIDEBAND_FORK, pid, tid, PARENT_PID, PARENT_PID};
}

// A `path` of nullptr makes a munmap event.
static struct sideband_event make_mmap(uint64_t time, int32_t pid, const char *path, uint64_t offset, uint64_t size)
{
    struct raw_mapping mapping = {MAPPING_FILE, SPACE_USER, .start = BASE_ADDRESS + offset, .size = size, .path = path};
    return (struct sideband_event){time, path ? SIDEBAND_MMAP : SIDEBAND_MUNMAP, pid, pid, .mapping = mapping};
}

static struct task_state get_task(struct fixture *fixture, int32_t pid, uint64_t time)
{
    return process_tracker_get_task_state(&fixture->tracker, pid, pid, time);
}

static struct module_offset resolve_offset(struct fixture *fixture, int32_t pid, uint64_t time, uint64_t offset)
{
    struct task_state task = get_task(fixture, pid, time);
    return process_tracker_resolve_address(&fixture->tracker, &task, SPACE_USER, BASE_ADDRESS + offset);
}

static const char *get_module_name(struct fixture *fixture, int32_t pid, uint64_t time, uint64_t offset)
{
    return fixture->modules.profile.modules.rows[resolve_offset(fixture, pid, time, offset).module].name;
}

TEST(test_mappings_apply_by_timestamp_in_any_record_order)
{
    struct sideband_event events[] = {make_mmap(300, PARENT_PID, nullptr, 0, 0x1000),
                                      make_mmap(200, PARENT_PID, "/new", 0x1000, 0x1000),
                                      make_mmap(100, PARENT_PID, "/old", 0, MAPPING_SIZE)};
    SCOPED_VALUE(fixture) struct fixture fixture;
    fixture_init(&fixture, events, COUNT_OF(events));
    assert_string_equal(get_module_name(&fixture, PARENT_PID, 99, 0x1000), UNMAPPED_NAME);
    assert_string_equal(get_module_name(&fixture, PARENT_PID, 199, 0x1000), "old");
    assert_string_equal(get_module_name(&fixture, PARENT_PID, 200, 0x1000), "new");
    assert_string_equal(get_module_name(&fixture, PARENT_PID, 200, 0x2000), "old");
    assert_int_equal(resolve_offset(&fixture, PARENT_PID, 200, 0x1010).offset, 0x10);
    assert_int_equal(resolve_offset(&fixture, PARENT_PID, 200, 0x2010).offset, 0x2010);
    assert_string_equal(get_module_name(&fixture, PARENT_PID, 299, 0), "old");
    assert_string_equal(get_module_name(&fixture, PARENT_PID, 300, 0), UNMAPPED_NAME);
    assert_int_equal(get_task(&fixture, PARENT_PID, 250).start_time, 200);
    assert_int_equal(get_task(&fixture, PARENT_PID, 250).end_time, 300);
}

TEST(test_fork_copies_the_address_space_and_threads_share_it)
{
    struct sideband_event events[] = {make_exec(100, PARENT_PID, "parent"),
                                      make_mmap(110, PARENT_PID, "/parent", 0, MAPPING_SIZE),
                                      make_fork(200, CHILD_PID, CHILD_PID),
                                      make_fork(210, PARENT_PID, PARENT_PID + 1),
                                      make_mmap(300, PARENT_PID, "/parent-plugin", 0, 0x1000),
                                      make_mmap(310, CHILD_PID, "/child-plugin", 0x1000, 0x1000)};
    SCOPED_VALUE(fixture) struct fixture fixture;
    fixture_init(&fixture, events, COUNT_OF(events));
    assert_string_equal(get_module_name(&fixture, CHILD_PID, 400, 0), "parent");
    assert_string_equal(get_module_name(&fixture, CHILD_PID, 400, 0x1000), "child-plugin");
    assert_string_equal(get_module_name(&fixture, PARENT_PID, 400, 0x1000), "parent");
    struct task_state parent = get_task(&fixture, PARENT_PID, 400), child = get_task(&fixture, CHILD_PID, 400);
    struct task_state thread = process_tracker_get_task_state(&fixture.tracker, PARENT_PID, PARENT_PID + 1, 400);
    assert_string_equal(child.command, "parent");
    assert_int_not_equal(child.process, parent.process);
    assert_int_equal(thread.user_space, parent.user_space);
    assert_int_not_equal(thread.thread, parent.thread);
}

TEST(test_exec_starts_a_process_with_an_empty_address_space)
{
    struct sideband_event events[] = {make_exec(100, PARENT_PID, "shell"),
                                      make_mmap(110, PARENT_PID, "/shell", 0, MAPPING_SIZE),
                                      make_exec(200, PARENT_PID, "program")};
    SCOPED_VALUE(fixture) struct fixture fixture;
    fixture_init(&fixture, events, COUNT_OF(events));
    assert_string_equal(get_module_name(&fixture, PARENT_PID, 199, 0), "shell");
    assert_string_equal(get_module_name(&fixture, PARENT_PID, 200, 0), UNMAPPED_NAME);
    assert_string_equal(get_task(&fixture, PARENT_PID, 199).command, "shell");
    assert_string_equal(get_task(&fixture, PARENT_PID, 200).command, "program");
    assert_int_not_equal(get_task(&fixture, PARENT_PID, 199).process, get_task(&fixture, PARENT_PID, 200).process);
}

TEST(test_reused_pid_inherits_nothing_from_its_previous_process)
{
    struct sideband_event events[] = {make_exec(100, PARENT_PID, "parent"), make_exec(200, CHILD_PID, "first"),
                                      make_mmap(210, CHILD_PID, "/first", 0, MAPPING_SIZE),
                                      make_fork(300, CHILD_PID, CHILD_PID)};
    SCOPED_VALUE(fixture) struct fixture fixture;
    fixture_init(&fixture, events, COUNT_OF(events));
    assert_string_equal(get_module_name(&fixture, CHILD_PID, 299, 0), "first");
    assert_string_equal(get_module_name(&fixture, CHILD_PID, 300, 0), UNMAPPED_NAME);
    assert_string_equal(get_task(&fixture, CHILD_PID, 300).command, "parent");
    assert_int_not_equal(get_task(&fixture, CHILD_PID, 299).process, get_task(&fixture, CHILD_PID, 300).process);
}

RUN_CASES(CASE(test_mappings_apply_by_timestamp_in_any_record_order),
          CASE(test_fork_copies_the_address_space_and_threads_share_it),
          CASE(test_exec_starts_a_process_with_an_empty_address_space),
          CASE(test_reused_pid_inherits_nothing_from_its_previous_process))
