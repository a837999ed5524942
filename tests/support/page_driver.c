#include "tests/support/page_driver.h"

#define EVALUATE_MODULE "cd " DRIVER_DIR " && node --input-type=module -e "

const char *run_page_steps(const char *browser_name)
{
    require_program("node");
    skip_unless(EVALUATE_MODULE "'import.meta.resolve(\"puppeteer-core\")'",
                "puppeteer-core is not installed; run npm install");
    skip_unless(
        format_string(EVALUATE_MODULE "'(await import(\"./browser.js\")).findExecutable(\"%s\")'", browser_name),
        format_string("%s is not installed", browser_name));
    return run_checked("timeout 300 node " DRIVER_DIR "drive_page.js %s <steps", browser_name);
}
