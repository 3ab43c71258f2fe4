"use strict";
// The data reach the page only as text nodes, never as markup.
const $ = (id) => document.getElementById(id);
const sheet = JSON.parse($("content").textContent);
const DIGITS = [..."1234567890"];
const MOST_BUTTONS = 30;
const SKIP = "";
const searching = sheet.classes.length > DIGITS.length;
// A class that is called 0 answers to the key 0.
const ownKeys = sheet.classes.every((name) => DIGITS.includes(name));
const keys = searching ? [] : ownKeys ? sheet.classes : DIGITS.slice(0, sheet.classes.length);

// Every step so far: {row, label}, or {revisit: true}, which opens the skipped rows again.
let state = { steps: [], saved: true };

function load() {
  try {
    const stored = JSON.parse(localStorage.getItem(sheet.key));
    if (Array.isArray(stored?.steps)) state = stored;
  } catch {
    $("forgetful").hidden = false;
  }
}

function store(steps, saved = false) {
  state = { steps, saved };
  try {
    localStorage.setItem(sheet.key, JSON.stringify(state));
  } catch {
    $("forgetful").hidden = false;
  }
  $("typed").value = "";
  show();
}

// Each row's label, SKIP, or null if it is still open.
function answers() {
  let labels = sheet.ids.map(() => null);
  for (const step of state.steps) {
    if (step.revisit) labels = labels.map((label) => (label === SKIP ? null : label));
    else labels[step.row] = step.label;
  }
  return labels;
}

function answer(label) {
  const row = answers().indexOf(null);
  if (row >= 0) store([...state.steps, { row, label }]);
}

function undo() {
  if (state.steps.length) store(state.steps.slice(0, -1));
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function showRow(row) {
  const parts = [element("h2", {}, sheet.ids[row])];
  for (const pictures of sheet.images) {
    const missing = element("p", { className: "caution" }, "This image could not be read.");
    parts.push(pictures[row] ? element("img", { src: pictures[row], alt: "The image" }) : missing);
  }
  for (const [name, cells] of sheet.texts) {
    if (sheet.texts.length > 1) parts.push(element("small", {}, name));
    parts.push(element("p", { className: "text", dir: "auto" }, cells[row] || "(empty)"));
  }
  const field = ([name, cells]) =>
    element("div", {}, element("dt", {}, name), element("dd", { dir: "auto" }, cells[row] || "–"));
  $("row").replaceChildren(...parts, element("dl", {}, ...sheet.fields.map(field)));
  $("sheet").scrollTop = 0;
}

// The labels that hold what is typed: an equal one first, then those that start with it.
function matches() {
  const typed = $("typed").value.trim().toLowerCase();
  const known = [...new Set([...sheet.classes, ...answers().filter(Boolean)])];
  const rank = (name) => (name.toLowerCase() === typed ? 0 : name.toLowerCase().startsWith(typed) ? 1 : 2);
  return known.filter((name) => name.toLowerCase().includes(typed)).sort((a, b) => rank(a) - rank(b));
}

function showChoices() {
  const typed = $("typed").value.trim();
  const found = matches();
  const buttons = found.slice(0, MOST_BUTTONS).map((name, place) => {
    const key = typed ? place === 0 && "Enter" : keys[sheet.classes.indexOf(name)];
    const hint = key ? [element("kbd", {}, key)] : [];
    return element("button", { onclick: () => answer(name) }, ...hint, element("bdi", {}, name));
  });
  if (found.length > MOST_BUTTONS) {
    buttons.push(element("small", {}, `Type to find the other ${found.length - MOST_BUTTONS}.`));
  }
  // A new class takes a click, so that a slip of the finger does not make one.
  if (typed && found[0]?.toLowerCase() !== typed.toLowerCase()) {
    buttons.push(element("button", { onclick: () => answer(typed) }, `New class “${typed}”`));
  }
  $("choices").replaceChildren(...buttons);
}

function show() {
  const labels = answers();
  const row = labels.indexOf(null);
  const answered = labels.filter(Boolean).length;
  const skipped = labels.filter((label) => label === SKIP).length;
  const last = state.steps.at(-1);
  Object.assign($("progress"), { max: labels.length, value: answered + skipped });
  $("count").textContent = `${answered} of ${labels.length} answered` + (skipped ? `, ${skipped} skipped` : "");
  $("saved").textContent = !answered ? "" : state.saved ? `Saved as ${sheet.file}` : "Not yet saved to a file";
  $("last").textContent = last && !last.revisit ? `Last: ${sheet.ids[last.row]}, ${last.label || "skipped"}` : "";
  $("done").hidden = row >= 0;
  $("row").hidden = $("choices").hidden = $("typed").disabled = $("skip").disabled = row < 0;
  $("revisit").hidden = !skipped;
  $("undo").disabled = !last;
  $("save").disabled = !answered;
  if (row < 0) return;
  showRow(row);
  showChoices();
  // On a phone, focus in the box would cover the row with a keyboard.
  $(searching && matchMedia("(hover: hover)").matches ? "typed" : "sheet").focus({ preventScroll: true });
}

function save() {
  // A spreadsheet would run a new class such as =1+1 as a formula.
  const guard = (label) => (/^[=+\-@]/.test(label) && isNaN(label) ? `'${label}` : label);
  const cell = (label) => sheet.classCells[sheet.classes.indexOf(label)] ?? guard(label ?? SKIP);
  const quoted = (text) => (/[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text);
  const rows = sheet.csv.map((cells) => [...cells]);
  answers().forEach((label, row) => (rows[row + 1][sheet.answerColumn] = cell(label)));
  const text = rows.map((cells) => cells.map(quoted).join(",") + "\n").join("");
  const href = URL.createObjectURL(new Blob(["\ufeff", text], { type: "text/csv" }));
  element("a", { href, download: sheet.file }).click();
  store(state.steps, true);
}

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const inBox = event.target === $("typed");
  const typing = inBox && $("typed").value.trim() !== "";
  let action;
  if (typing) action = event.key === "Enter" && matches().length && (() => answer(matches()[0]));
  else if (event.key === "ArrowLeft") action = undo;
  else if (event.key === "ArrowRight") action = () => answer(SKIP);
  else if (!inBox && keys.includes(event.key)) action = () => answer(sheet.classes[keys.indexOf(event.key)]);
  if (!action) return;
  event.preventDefault();
  if (!event.repeat) action(); // A key that is held down would answer rows unseen.
});
// Another tab may work on the same sheet.
addEventListener("storage", () => {
  load();
  show();
});
addEventListener("beforeunload", (event) => {
  if (!state.saved && !$("forgetful").hidden) event.preventDefault();
});
$("typed").placeholder = searching ? "Type a label" : "New label";
$("typed").oninput = showChoices;
$("skip").onclick = () => answer(SKIP);
$("undo").onclick = undo;
$("revisit").onclick = () => store([...state.steps, { revisit: true }]);
$("save").onclick = save;
load();
show();
