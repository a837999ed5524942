// Sends user input to HTML reports in a headless browser. Usage: node drive_page.js chromium|firefox <STEPS
//
// Each input line is a step: a key of COMMANDS, and its argument. With the prefix "NAME: ", the result is written to
// the file NAME, and otherwise to standard output. Any error, dialog or request in the page sets the exit status to 1.
/* global document, location, history, addEventListener, requestAnimationFrame */
import fs from "node:fs";
import { pathToFileURL } from "node:url";
import { launchPage } from "./browser.js";

const COMMANDS_WITH_OUTPUT = ["eval", "text", "table"];
const browserName = process.argv[2];

/** @type {import("puppeteer-core").Page} */
let page;

const waitForPaint = () =>
  page.evaluate(() => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve))));

/** Returns the milliseconds from the start of the navigation to the first paint of the profile. */
async function loadUrl(url) {
  await page.goto("about:blank");
  await page.goto(url);
  const { state, elapsedMs, statusText } = await page.evaluate(async () => {
    const waitForFrame = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
    const timeoutMs = 30_000;
    do await waitForFrame();
    while (!document.body.dataset.state && performance.now() < timeoutMs);
    await waitForFrame();
    const statusText = document.getElementById("loading").textContent;
    return { state: document.body.dataset.state, elapsedMs: performance.now(), statusText };
  });
  if (state !== "ready") throw new Error(statusText);
  return elapsedMs;
}

/** Sets the URL hash or, if `hash` is null, goes back. Returns the milliseconds until the next paint. */
const navigateHistory = (hash) =>
  page.evaluate(async (hash) => {
    const startTime = performance.now();
    const popStateEvent = new Promise((resolve) => addEventListener("popstate", resolve, { once: true }));
    if (hash === null) history.back();
    else location.hash = hash;
    await popStateEvent;
    await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
    return performance.now() - startTime;
  }, hash);

/** Returns viewport coordinates. `xFraction` is relative to the element's width. The default is its centre. */
async function getPointInElement(selector, xFraction, yPixels) {
  const { left, top, width, height } = await page.$eval(selector, (element) => {
    element.scrollIntoView({ block: "nearest" });
    return element.getBoundingClientRect().toJSON();
  });
  return [Math.round(left + width * Number(xFraction ?? 0.5)), Math.round(top + Number(yPixels ?? height / 2))];
}

/** @param {string} argument SELECTOR [@ X_FRACTION Y_PIXELS] */
async function clickElement(argument, clickCount) {
  const [selector, position] = argument.split(" @ ");
  const [x, y] = await getPointInElement(selector, ...(position?.split(" ") ?? []));
  await page.mouse.click(x, y, { count: clickCount });
}

/** @param {string} argument SELECTOR START_X_FRACTION END_X_FRACTION */
async function dragAcrossElement(argument) {
  const [selector, startFraction, endFraction] = argument.split(" ");
  await page.mouse.move(...(await getPointInElement(selector, startFraction)));
  await page.mouse.down();
  await page.mouse.move(...(await getPointInElement(selector, endFraction)));
  await page.mouse.up();
}

/** @param {string} argument WIDTH HEIGHT [dark] */
async function setScreen(argument) {
  const [width, height, colorScheme = "light"] = argument.split(" ");
  await page.setViewport({ width: Number(width), height: Number(height) });
  // Media emulation needs the Chrome DevTools Protocol, so "dark" is an error in Firefox.
  if (browserName === "chromium" || colorScheme !== "light")
    await page.emulateMediaFeatures([{ name: "prefers-color-scheme", value: colorScheme }]);
}

/** @param {string} argument Key names, separated by spaces. */
async function pressKeys(argument) {
  for (const key of argument.split(" ")) await page.keyboard.press(key);
}

/** Runs in the page. Returns CSV with the column ids as its header, and unrounded values. */
function convertTableToCsv(table) {
  const maxRowCount = 2000;
  const container = table.parentElement;
  for (let rowCount = 0; rowCount < Math.min(table.rows.length, maxRowCount);) {
    rowCount = table.rows.length;
    container.scrollTop = container.scrollHeight;
    container.dispatchEvent(new Event("scroll"));
  }
  const getValue = (cell) =>
    cell.dataset.column ?? cell.dataset.value ?? (cell.querySelector(".label") ?? cell).textContent;
  const quoteCell = (cell) => `"${getValue(cell).replaceAll('"', '""')}"`;
  return [...table.rows].map((row) => `${[...row.cells].map(quoteCell)}\n`).join("");
}

/** Runs in the page. */
function joinVisibleText(elements) {
  return elements.flatMap((element) => (element.offsetParent ? [element.textContent] : [])).join("|");
}

const COMMANDS = {
  open: (pathAndHash) => loadUrl(pathAndHash.replace(/^[^#]*/, (path) => pathToFileURL(path).href)),
  reload: async () => loadUrl(await page.evaluate(() => location.href)),
  go: navigateHistory,
  back: () => navigateHistory(null),
  screen: setScreen,
  click: (argument) => clickElement(argument, 1),
  doubleclick: (argument) => clickElement(argument, 2),
  drag: dragAcrossElement,
  focus: (selector) => page.focus(selector),
  press: pressKeys,
  type: (text) => page.keyboard.type(text),
  screenshot: (path) => page.screenshot({ path }),
  eval: async (expression) => String(await page.evaluate(expression)),
  text: (selector) => page.$$eval(selector, joinVisibleText),
  table: (id) => page.$eval(`#${id}`, convertTableToCsv),
};

function reportError(message) {
  console.error(`drive_page: ${message}`);
  process.exitCode = 1;
}

async function main() {
  const steps = fs.readFileSync(0, "utf8").split("\n").filter(Boolean);
  page = await launchPage(browserName, reportError);
  await setScreen("1280 900");
  for (const step of steps) {
    const [, outputPath, command, argument] = /^(?:([\w.-]+): )?(\w+) ?(.*)$/.exec(step);
    try {
      const result = await COMMANDS[command](argument);
      if (outputPath) fs.writeFileSync(outputPath, String(result));
      else if (COMMANDS_WITH_OUTPUT.includes(command)) console.log(result);
      await waitForPaint();
    } catch (error) {
      reportError(`step "${step}" failed: ${error.message}`);
      break;
    }
  }
  await page.browser().close();
}

await main();
