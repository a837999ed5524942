// Launches headless Chromium or Firefox from PATH with puppeteer-core.
import fs from "node:fs";
import path from "node:path";
import puppeteer from "puppeteer-core";

const TIMEOUT_MS = 120_000;

const BROWSERS = {
  chromium: {
    executableNames: ["chromium", "chromium-browser"],
    launchOptions: {
      browser: "chrome",
      pipe: true,
      args: [
        "--disable-gpu",
        "--disable-quic",
        "--disable-component-update",
        ...(process.getuid() === 0 ? ["--no-sandbox"] : []),
      ],
      // The layout tests need the scrollbars that users have.
      ignoreDefaultArgs: ["--hide-scrollbars"],
    },
  },
  firefox: {
    executableNames: ["firefox-esr", "firefox"],
    launchOptions: {
      browser: "firefox",
      // Puppeteer disables updates and telemetry. These preferences prevent the remaining network access.
      extraPrefsFirefox: { "network.dns.disabled": true, "network.captive-portal-service.enabled": false },
    },
  },
};

/** @param {keyof BROWSERS} browserName @returns {string} Throws if the browser is not on PATH. */
export function findExecutable(browserName) {
  const { executableNames } = BROWSERS[browserName];
  const executablePath = executableNames
    .flatMap((name) => process.env.PATH.split(path.delimiter).map((directory) => path.join(directory, name)))
    .find((candidatePath) => fs.existsSync(candidatePath));
  if (!executablePath) throw new Error(`PATH contains none of: ${executableNames.join(", ")}`);
  return executablePath;
}

/**
 * @param {keyof BROWSERS} browserName
 * @param {(message: string) => void} reportError Called for each exception, console message, dialog and subresource
 *   request of the page.
 * @returns {Promise<import("puppeteer-core").Page>} A blank page in a new browser.
 */
export async function launchPage(browserName, reportError) {
  const browser = await puppeteer.launch({
    ...BROWSERS[browserName].launchOptions,
    executablePath: findExecutable(browserName),
    timeout: TIMEOUT_MS,
  });
  const page = await browser.newPage();
  page.setDefaultTimeout(TIMEOUT_MS);
  page.on("pageerror", (error) => reportError(`uncaught exception: ${error}`));
  page.on("console", (message) => reportError(`console message: ${message.text()}`));
  page.on("dialog", (dialog) => {
    reportError(`dialog: ${dialog.message()}`);
    dialog.dismiss();
  });
  page.on("request", (request) => {
    if (!request.isNavigationRequest() && !request.url().startsWith("data:")) reportError(`request: ${request.url()}`);
  });
  return page;
}
