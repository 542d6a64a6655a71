// What every page adds to its tables, plots and commands. It is complete without them.
const FOLDED_FROM_ROWS = 60, FIRST_ROWS = 40;
const SHRUNK = 0.55; // a plot at less than this share of its size is hard to read

function element(parent, tag, className = "", text = "") {
  const made = Object.assign(document.createElement(tag), { className, textContent: text });
  parent?.append(made);
  return made;
}

function button(parent, text, onclick) {
  return Object.assign(element(parent, "button", "", text), { onclick });
}

// The value of a cell such as 1,024.5, +3.1%, <0.1% or 1.2x; or else NaN.
function numberIn(text) {
  const [, less, digits] = text.match(/^(<?)([-+]?[\d,]*\.?\d+(?:e[-+]?\d+)?)[%x]?$/) ?? [];
  return Number(digits?.replaceAll(",", "")) * (less ? 0.5 : 1);
}

// Numbers by value, then text, then empty cells. Rows that tie keep their order.
function sorted(rows, column, direction) {
  const collator = new Intl.Collator("en", { numeric: true });
  const cells = rows.map((row) => {
    const text = row.cells[column].textContent.trim(), value = numberIn(text);
    return { row, text, value, rank: !Number.isNaN(value) ? 0 : ["", "-"].includes(text) ? 2 : 1 };
  });
  const within = (one, other) => (one.rank ? collator.compare(one.text, other.text) : one.value - other.value);
  return cells.sort((one, other) => one.rank - other.rank || direction * within(one, other)).map((cell) => cell.row);
}

// A heading such as chip.l2.size_mib may wrap after its dots and underscores.
function allowBreaks(header) {
  const pieces = header.textContent.split(/(?<=[._])(?=\D\w)/);
  header.replaceChildren(...pieces.flatMap((piece, at) => (at ? [element(null, "wbr"), piece] : [piece])));
}

function enliven(table) {
  const body = table.tBodies[0], rows = [...body.rows];
  let shown = rows.length > FOLDED_FROM_ROWS ? FIRST_ROWS : rows.length;
  const arrange = (order) => {
    order.forEach((row, at) => { row.hidden = at >= shown; });
    body.replaceChildren(...order);
  };
  arrange(rows);
  if (shown < rows.length) {
    const fold = element(null, "p", "", `Showing ${shown} of ${rows.length.toLocaleString("en")} rows. `);
    table.parentElement.after(fold);
    button(fold, "Show all", () => { shown = rows.length; arrange([...body.rows]); fold.remove(); });
  }
  for (const header of table.querySelectorAll("th")) allowBreaks(header);
  const headers = table.matches(".sortable > :has(thead)") && rows.length > 1 ? [...table.tHead.rows[0].cells] : [];
  for (const header of headers.filter((each) => each.textContent)) {
    const label = [...header.childNodes];
    button(header, "", null).append(...label);
    header.onclick = () => {
      const next = { ascending: "descending", descending: "none" }[header.getAttribute("aria-sort")] ?? "ascending";
      for (const other of headers) other.removeAttribute("aria-sort");
      header.setAttribute("aria-sort", next);
      arrange(next === "none" ? rows : sorted(rows, header.cellIndex, next === "ascending" ? 1 : -1));
    };
  }
}

// A box whose content is too wide says so, and takes the focus, so that the arrow keys scroll it.
function announceOverflow(box) {
  const note = element(null, "p", "note sideways", "Scroll sideways for the rest →");
  const observer = new ResizeObserver(() => requestAnimationFrame(() => {
    const fits = box.scrollWidth <= box.clientWidth + 1;
    box.classList.toggle("fits", fits);
    box.tabIndex = fits ? -1 : 0;
    if (fits) note.remove(); else box.before(note);
  }));
  observer.observe(box);
  observer.observe(box.firstElementChild);
}

function offerEnlarging(image) {
  const toggle = button(null, "Enlarge", () => {
    toggle.textContent = image.classList.toggle("enlarged") ? "Fit to the page" : "Enlarge";
  });
  image.parentElement.after(toggle);
  new ResizeObserver(() => {
    toggle.hidden = !image.matches(".enlarged") && image.width >= SHRUNK * image.naturalWidth;
  }).observe(image);
}

function offerCopying(block) {
  const copy = button(null, "Copy", async () => {
    getSelection().selectAllChildren(block); // enough to copy by hand, where the page may not use the clipboard
    await navigator.clipboard?.writeText(block.textContent).then(() => { copy.textContent = "Copied"; }, () => {});
  });
  block.after(copy);
}

document.querySelectorAll(".scroll > table").forEach(enliven);
document.querySelectorAll(".scroll").forEach(announceOverflow);
document.querySelectorAll("figure img").forEach(offerEnlarging);
document.querySelectorAll("section > pre").forEach(offerCopying);
