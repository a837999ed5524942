#include "base/os/atomic_file.h"
#include "base/os/file.h"
#include "finalize/cli/batch.h"
#include "finalize/cli/single.h"

#include <malloc.h>
#include <signal.h>

int main(int argc, char **argv)
{
    SCOPED_VALUE(settings) struct settings settings;
    struct error *err = settings_parse(&settings, argc, argv);
    struct console console = {.program = "finalize", .is_quiet = settings.quiet, .is_json = settings.log_format};
    if (err)
        return (int)console_report_error(&console, err);
    if (settings.help || settings.version) {
        if (settings.help)
            settings_print_help(stdout);
        else
            puts("finalize (afterprof) " AFTERPROF_VERSION);
        return fflush(stdout) ? EXIT_FAILED : EXIT_OK;
    }
    // Large tables then grow by mremap, and freed ones are unmapped, so they do not slow down fork().
    mallopt(M_MMAP_THRESHOLD, 1 << 20);
    descriptors_raise_limit();
    install_temp_file_signal_handlers();
    signal(SIGXFSZ, SIG_IGN); // A file size limit is then an error like a full disk.
    enum exit_status status = (settings.is_batch ? finalize_batch : finalize_single_result)(&settings, &console);
    console_clear_progress(&console);
    return (int)status;
}
