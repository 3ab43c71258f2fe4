// The answers that this browser holds for the project, whichever of its sheets asked for them.
//
// `state.rows` has, by row: its `label`, those that were `sent` in files, its `name` and a `hint` of
// its content, and `lines`, which has by design the row's place on each sheet.
const SKIP = "";
const STORE = `peerjax-answers:${data.project}`;
const MOST_RELOADS = 3;
const state = { rows: {}, parts: 1, part: 0, file: "" };
let isForgetful = false;

function stored(key) {
  try {
    return JSON.parse(localStorage.getItem(key));
  } catch {
    isForgetful = true;
    return null;
  }
}

function load() {
  // Once storing has failed, the page knows more than the store does.
  if (!isForgetful) Object.assign(state, stored(STORE));
}

// Another tab may have answered in the meantime.
function change(action) {
  load();
  action();
  try {
    localStorage.setItem(STORE, JSON.stringify(state));
  } catch {
    isForgetful = true;
  }
}

// In about 1 load of 70, Chromium gives a local file an empty store and drops what is put there. So
// a store is trusted only if it holds what an earlier load left. False asks for another load.
function openStore() {
  const isKept = stored(STORE) !== null;
  const reloads = history.state?.reloads ?? 0;
  change(() => data.released.forEach(takeOver));
  const isSettled = isKept || isForgetful || reloads === MOST_RELOADS;
  history.replaceState({ reloads: isSettled ? 0 : reloads + 1 }, "");
  isForgetful ||= isSettled && !isKept;
  return isSettled;
}

const labelOf = (row) => state.rows[row.key]?.label ?? null;

const isUnsent = (entry) => entry.label !== (entry.sent.at(-1) ?? SKIP);

// A row that an earlier sheet asked for stays a part of that sample.
function record(row, label) {
  state.rows[row.key] ??= { name: row.name, hint: row.hint, label: SKIP, sent: [], lines: {} };
  const entry = state.rows[row.key];
  const isCarried = entry.label && owed(entry).length;
  if (row.design && !isCarried) entry.lines[row.design] = { id: row.id, order: row.order, table: row.table };
  entry.label = label;
}

// An earlier release's page kept a list of steps for each sheet.
function takeOver({ key, rows }) {
  const labels = new Map();
  for (const step of stored(key)?.steps ?? []) if (!step.revisit) labels.set(rows[step.row], step.label);
  for (const [row, label] of labels) if (row && labelOf(row) === null) record(row, label);
}

// Of earlier sheets, the lines that peerjax can place and does not have yet.
function owed(entry) {
  return Object.entries(entry.lines).filter(([design, line]) => {
    const held = data.known[design];
    if (data.designs.has(design) || !(held || line.table === data.table)) return false;
    if (!held?.length) return entry.label !== SKIP;
    // An answer that was corrected in its file is not sent again.
    const isOurs = held.some((label) => entry.sent.includes(label));
    return entry.label === SKIP ? isOurs : !held.includes(entry.label) && (isOurs || isUnsent(entry));
  });
}

// The rows of earlier sheets whose answers are owed, and that this sheet lacks.
function earlierRows() {
  const here = new Set(data.rows.map((row) => row.key));
  const owing = Object.entries(state.rows).filter(([key, entry]) => !here.has(key) && owed(entry).length);
  return owing.map(([key, { name, hint }]) => ({ key, name, hint }));
}

const fileName = () => data.file.replace(/\.csv$/, state.parts > 1 ? `-part${state.part + 1}of${state.parts}.csv` : ".csv");

// The sheet's CSV file, with the rows `own` and every other answer that is owed.
function sheetFile(own) {
  // A spreadsheet would run a new class such as =1+1 as a formula.
  const guard = (label) => label.replace(/(^|[;\t])(?=\s*[=+\-@])/g, Number.isNaN(Number(label)) ? "$1'" : "$1");
  const cell = (entry) => {
    if (entry?.label) return data.classCells[data.classes.indexOf(entry.label)] ?? guard(entry.label);
    return entry?.sent.some(Boolean) ? "?" : ""; // A blank would not take an answer back.
  };
  const answerTo = ({ key, design }) => {
    const entry = state.rows[key];
    return entry && (design in entry.lines || !owed(entry).length) ? cell(entry) : "";
  };
  const listed = data.rows.filter((row) => own.includes(row) || answerTo(row));
  const lines = listed.map((row) => [...row.cells].fill(answerTo(row), 1, 2));
  for (const entry of Object.values(state.rows)) {
    for (const [design, { id, order }] of owed(entry)) {
      lines.push([id[0] === data.header[0] ? id[1] : "", cell(entry), ...data.header.slice(4).fill(""), order, design]);
    }
  }
  const quoted = (text) => (/[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text);
  return [data.header, ...lines].map((cells) => `${cells.map(quoted).join(",")}\n`).join("");
}
