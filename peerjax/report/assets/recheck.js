// The page shows one row at a time: the next open one, or one that the checker went back to.
const DIGITS = [..."1234567890"];
const MOST_BUTTONS = 200;
const MOST_PARTS = 10;
const LONG_NAME = 24;
const isSearched = data.classes.length > DIGITS.length;
// A class that is called 0 answers to the key 0.
const areDigits = data.classes.every((name) => DIGITS.includes(name));
const keys = isSearched ? [] : areDigits ? data.classes : DIGITS.slice(0, data.classes.length);
const view = { row: null, isReviewing: false, highlighted: -1, skipped: new Set() };

// Each run of as many rows as there are parts is dealt out afresh, so the parts advance together
// and are alike. Plain turns would give one person mostly one label.
function ownRows() {
  const { parts, part } = state;
  const turn = (place) => data.rows[place - (place % parts)].design.charCodeAt(1) + place;
  return data.rows.filter((_, place) => turn(place) % parts === part);
}

const allRows = () => [...earlierRows(), ...ownRows()];
const nextOpen = () => ownRows().find((row) => labelOf(row) === null || view.skipped.has(row)) ?? null;

function go(row) {
  Object.assign(view, { row, isReviewing: false, highlighted: -1 });
  $("typed").value = "";
  show();
  $("sheet").scrollTop = 0;
  // On a phone, focus in the box would cover the row with a keyboard.
  $(isSearched && row && !matchMedia("(pointer: coarse)").matches ? "typed" : "sheet").focus({ preventScroll: true });
}

function answer(label) {
  const { row } = view;
  if (!row || view.isReviewing) return;
  change(() => record(row, label));
  view.skipped.delete(row);
  $("last").replaceChildren(`Last: ${row.name}, `, element("bdi", {}, label || "skipped"));
  go(nextOpen());
}

function step(by) {
  const rows = allRows();
  const place = view.row ? rows.findIndex((row) => row.key === view.row.key) : rows.length;
  if (place + by >= 0) go(rows[place + by] ?? nextOpen());
}

const isOpen = () => view.row && (labelOf(view.row) === null || view.skipped.has(view.row));
const onward = () => (isOpen() ? answer(SKIP) : step(1));

// The second click of a double one would land on a row that nobody has seen.
const once = (action) => (event) => event.detail > 1 || action();

// The labels that hold what is typed: an equal one first, then those that start with it.
function matches() {
  const typed = folded($("typed").value);
  const own = Object.values(state.rows).map((entry) => entry.label).filter((label) => label && label !== data.noClass);
  const rank = (name) => [name === $("typed").value.trim(), folded(name) === typed, folded(name).startsWith(typed), true].indexOf(true);
  return [...new Set([...data.classes, ...own])].filter((name) => folded(name).includes(typed)).sort((a, b) => rank(a) - rank(b));
}

// Typing highlights a label only if it names one: in full, or as the start of no other.
function typed() {
  const text = folded($("typed").value);
  const [best, second] = matches().map(folded);
  view.highlighted = text && (best === text || (best?.startsWith(text) && !second?.startsWith(text))) ? 0 : -1;
  showChoices();
}

function showChoices() {
  const text = $("typed").value.trim();
  const found = matches();
  const button = (label, ...children) =>
    element("button", { onclick: once(() => answer(label)), ariaPressed: label === labelOf(view.row) }, ...children);
  const buttons = found.slice(0, MOST_BUTTONS).map((name) => {
    const key = !text && keys[data.classes.indexOf(name)];
    return button(name, ...(key ? [element("kbd", {}, key)] : []), element("bdi", {}, name));
  });
  const isNew = text && folded(found[0] ?? "") !== folded(text);
  if (isNew && !new RegExp(`^(?:${data.skips})$`, "i").test(text)) buttons.push(button(text, "New class “", element("bdi", {}, text), "”"));
  view.highlighted = Math.min(view.highlighted, buttons.length - 1);
  const more = found.length > MOST_BUTTONS ? [element("small", {}, `Type to find the other ${found.length - MOST_BUTTONS}.`)] : [];
  $("choices").replaceChildren(...buttons, ...more);
  const chosen = buttons[view.highlighted];
  if (!chosen) return;
  $("last").replaceChildren("Enter answers ", chosen.querySelector("bdi").cloneNode(true));
  chosen.classList.add("highlighted");
  chosen.scrollIntoView({ block: "nearest" });
}

function showRow(row) {
  const content = row.cells ? rowContent(row.texts, row.fields, row.images) : [element("p", { className: "text", dir: "auto" }, row.hint)];
  const about = [row.cells ? "" : "from an earlier sheet", labelOf(row) === SKIP ? "skipped" : ""].filter(Boolean);
  $("row").replaceChildren(element("h2", {}, [row.name, ...about].join(", ")), ...content);
  $("none").ariaPressed = labelOf(row) === data.noClass;
  $("onward").textContent = isOpen() ? "Skip" : "Next";
  showChoices();
}

function showList(rows) {
  const item = (row) => {
    const parts = [element("span", {}, row.name), element("b", {}, element("bdi", {}, labelOf(row) || "skipped")), element("small", { dir: "auto" }, row.hint)];
    return element("li", {}, element("button", { onclick: once(() => go(row)) }, ...parts));
  };
  $("list").replaceChildren(...rows.filter((row) => labelOf(row) !== null).map(item));
}

// A page cannot see whether a download reached a file, so it says no more than it knows.
function showStatus(own, earlier) {
  const answered = own.filter(labelOf).length;
  const skipped = own.filter((row) => labelOf(row) === SKIP).length;
  const entries = [...earlier, ...data.rows].map((row) => state.rows[row.key]).filter(Boolean);
  const unsent = entries.filter(isUnsent).length;
  const hasAny = entries.some((entry) => entry.label || entry.sent.length);
  Object.assign($("progress"), { max: own.length, value: answered + skipped });
  $("count").textContent = `${answered} of ${own.length} answered${skipped ? `, ${skipped} skipped` : ""}`;
  const sent = hasAny ? `Offered as a download: ${state.file}` : "";
  $("saved").textContent = unsent ? `${counted(unsent, "answer")} in no file yet` : sent;
  $("save").disabled = !hasAny;
  $("revisit").hidden = !skipped;
  $("forgetful").hidden = !isForgetful;
  $("earlier").hidden = !earlier.length;
  $("earlier").textContent = `The audit does not have ${counted(earlier.length, "answer")} to earlier sheets yet. They are kept here, and saved with this sheet.`;
  return unsent;
}

function show() {
  const [own, earlier] = [ownRows(), earlierRows()];
  const { row, isReviewing } = view;
  const isAsking = Boolean(row) && !isReviewing;
  showStatus(own, earlier);
  $("answers").hidden = !isReviewing;
  $("review").ariaPressed = isReviewing;
  $("done").hidden = Boolean(row) || isReviewing;
  $("row").hidden = $("choices").hidden = $("typed").disabled = $("skip").disabled = $("none").disabled = !isAsking;
  $("undo").disabled = row?.key === [...earlier, ...own][0]?.key;
  $("retract").hidden = !(isAsking && labelOf(row));
  $("zoom").hidden = !(isAsking && row.images?.length);
  const options = (count) => Array.from({ length: count }, (_, place) => new Option(place + 1));
  $("parts").replaceChildren(...options(MOST_PARTS));
  $("part").replaceChildren(...options(state.parts));
  [$("parts").value, $("part").value] = [state.parts, state.part + 1];
  if (isReviewing) showList([...earlier, ...own]);
  else if (row) showRow(row);
}

function review() {
  if (view.isReviewing) return go(view.row);
  view.isReviewing = true;
  show();
  ($("list").querySelector("button") ?? $("review")).focus();
}

function save() {
  change(() => {
    const href = URL.createObjectURL(new Blob(["\ufeff", sheetFile(ownRows())], { type: "text/csv" }));
    element("a", { href, download: fileName() }).click();
    state.file = fileName();
    for (const entry of Object.values(state.rows)) if (isUnsent(entry)) entry.sent.push(entry.label);
  });
  show();
}

function share() {
  const parts = Number($("parts").value);
  change(() => Object.assign(state, { parts, part: Math.min(Number($("part").value), parts) - 1 }));
  view.row = nextOpen();
  show();
}

const zoom = () => ($("zoom").ariaPressed = $("row").classList.toggle("zoomed"));

function highlight(by) {
  view.highlighted = Math.max(view.highlighted + by, 0);
  showChoices();
}

function actionFor({ key, code, target }) {
  const inBox = target === $("typed");
  if (inBox && key === "ArrowDown") return () => highlight(1);
  if (inBox && key === "ArrowUp") return () => highlight(-1);
  if (inBox && key === "Enter") return () => $("choices").querySelector(".highlighted")?.click();
  if ((inBox && $("typed").value) || target.tagName === "SELECT") return null;
  if (key === "ArrowLeft") return () => step(-1);
  if (key === "ArrowRight") return onward;
  if (key === "Escape" && view.isReviewing) return review;
  // Some keyboards give a digit only with Shift, so its place counts too.
  const digit = DIGITS.includes(key) ? key : code.match(/^Digit(\d)$/)?.[1];
  return !inBox && keys.includes(digit) ? () => answer(data.classes[keys.indexOf(digit)]) : null;
}

addEventListener("keydown", (event) => {
  // Safari ends a composition before its Enter arrives, which then has this code.
  const isComposing = event.isComposing || event.keyCode === 229;
  const action = !(event.ctrlKey || event.metaKey || event.altKey || isComposing) && actionFor(event);
  if (!action) return;
  event.preventDefault();
  // A key that is held down would answer rows unseen.
  if (!event.repeat || event.key === "ArrowDown" || event.key === "ArrowUp") action();
});
addEventListener("storage", ({ key }) => {
  if (key !== STORE) return;
  const wasOpen = !view.row || isOpen();
  load();
  if (wasOpen && !isOpen()) view.row = nextOpen();
  show();
});
addEventListener("beforeunload", (event) => {
  if (isForgetful && showStatus(ownRows(), earlierRows())) event.preventDefault();
});
$("typed").placeholder = isSearched ? "Type a label" : "New label";
$("typed").oninput = typed;
$("choices").classList.toggle("many", isSearched);
$("choices").classList.toggle("long", data.classes.some((name) => name.length > LONG_NAME));
$("none").hidden = data.classes.includes(data.noClass);
$("none").onclick = once(() => answer(data.noClass));
$("retract").onclick = once(() => answer(SKIP));
$("skip").onclick = once(onward);
$("undo").onclick = () => step(-1);
$("review").onclick = once(review);
$("zoom").onclick = zoom;
$("row").onclick = (event) => event.target.tagName === "IMG" && zoom();
$("save").onclick = once(save);
$("parts").onchange = $("part").onchange = share;
$("revisit").onclick = () => {
  view.skipped = new Set(ownRows().filter((row) => labelOf(row) === SKIP));
  go(nextOpen());
};
data.designs = new Set(data.rows.map((row) => row.design));
if (openStore()) {
  $("sharing").open = state.parts > 1;
  go(nextOpen());
} else {
  document.body.inert = true;
  location.reload();
}
