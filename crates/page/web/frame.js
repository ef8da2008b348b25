// What surrounds the data: the header, its dialogs, the theme, the splitter and the copy buttons.

import { isDark } from "./colours.js";
import { byId, element } from "./dom.js";
import { counted, formatTime } from "./units.js";
import { about } from "./unpack.js";

/** @import { Task } from "./unpack.js" */

/**
 * @param {string} title
 * @param {Node} body
 */
function openDialog(title, body) {
  byId("dialog-title").textContent = title;
  byId("dialog-body").replaceChildren(body);
  /** @type {HTMLDialogElement} */ (byId("dialog")).showModal();
}

export function openHelp() {
  openDialog("Mouse and keys", /** @type {HTMLTemplateElement} */ (byId("help")).content.cloneNode(true));
}

/** @param {Task[]} tasks */
export function showHeader(tasks) {
  const [first = "", ...others] = about.inputs;
  const inputs = about.origin ?? (others.length > 0 ? `${first} and ${counted(others.length, "more input")}` : first);
  document.title = about.title ?? inputs;
  byId("title").textContent = document.title;
  const processes = new Set(tasks.filter((task) => task.process).map((task) => `${task.pid} ${task.process_start} ${task.process}`));
  const threads = tasks.filter((task) => task.tid !== null);
  const facts = [
    about.title && inputs,
    about.views.length === 1 && about.views[0].title,
    about.span && formatTime(about.span.end - about.span.start),
    processes.size > 0 && counted(processes.size, "process", "processes"),
    threads.length > 0 && counted(threads.length, "thread"),
    about.findings?.length === 0 && "no findings",
  ];
  byId("extent").textContent = facts.filter(Boolean).join(" · ");
}

/** @param {string[]} ofView The warnings of the view that is shown. */
export function showWarnings(ofView) {
  const warnings = [...new Set([...about.warnings, ...ofView])];
  const opener = byId("show-warnings");
  opener.hidden = warnings.length === 0;
  opener.textContent = counted(warnings.length, "warning");
  opener.title = warnings.join("\n");
  opener.onclick = () => openDialog("Warnings", element("ul", "", ...warnings.map((it) => element("li", "", it))));
}

/** @param {() => void} redraw */
export function wireFrame(redraw) {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const setTheme = (/** @type {boolean} */ dark) => {
    document.documentElement.dataset.theme = dark ? "dark" : "light";
    byId("theme").textContent = dark ? "Light" : "Dark";
    redraw();
  };
  setTheme(system.matches);
  system.addEventListener("change", () => setTheme(system.matches));
  byId("theme").addEventListener("click", () => setTheme(!isDark()));

  byId("show-help").addEventListener("click", openHelp);
  byId("show-report").hidden = about.report === "";
  byId("show-report").addEventListener("click", () => openDialog("Report", element("pre", "", about.report)));
  wireCopy(byId("copy-command"), () => byId("command").textContent ?? "");
  wireCopy(byId("copy-link"), () => location.href);
  wireSplitter(byId("splitter"), byId("top"));
}

/**
 * @param {HTMLElement} trigger
 * @param {() => string} text
 */
function wireCopy(trigger, text) {
  const label = trigger.textContent;
  trigger.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(text());
      trigger.textContent = "Copied";
      setTimeout(() => (trigger.textContent = label), 1200);
    } catch {
      // Browsers keep the clipboard from pages that came over plain HTTP.
      openDialog("Copy this", element("pre", "", text()));
    }
  });
}

/**
 * @param {HTMLElement} splitter
 * @param {HTMLElement} pane
 */
function wireSplitter(splitter, pane) {
  splitter.addEventListener("pointerdown", (event) => splitter.setPointerCapture(event.pointerId));
  splitter.addEventListener("pointermove", (event) => {
    if (splitter.hasPointerCapture(event.pointerId)) pane.style.height = `${event.clientY - pane.offsetTop}px`;
  });
  splitter.addEventListener("keydown", ({ key }) => {
    if (key === "ArrowUp" || key === "ArrowDown") pane.style.height = `${pane.offsetHeight + (key === "ArrowUp" ? -44 : 44)}px`;
  });
}
