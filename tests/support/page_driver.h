// Runs drivers/drive_page.js, which sends user input to HTML reports in a headless browser.
#pragma once

#include "tests/support/harness.h"

// Executes the file "steps" in `browser_name` ("chromium" or "firefox"), and returns the driver's standard output.
// Skips the test if Node.js, puppeteer-core or the browser is not installed.
const char *run_page_steps(const char *browser_name);
