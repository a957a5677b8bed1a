// The table of functions, and the callers and callees of the chosen one.
/* exported showTables */

const SHOWN_ROWS = 300;

/** @type {(amount: Amount) => string} */
const formatCell = (amount) =>
  isComparison ? formatChange(amount) : formatShare(amount[0], profile.total[0]);

/** @type {(amount: Amount) => number} */
function rankOf(amount) {
  const { before, after } = changeOf(amount);
  return isComparison ? Math.abs(after - before) : amount[0];
}

/** @type {(table: string, frame: number, amounts: Amount[]) => HTMLElement} */
function functionRow(table, frame, amounts) {
  const name = profile.texts[frame];
  const link = button(`${table} ${frame}`, { chosen: String(frame) }, name);
  const cells = amounts.map((amount) => {
    const cell = element("td", formatCell(amount));
    cell.title = formatAmount(amount);
    return cell;
  });
  link.className = "name";
  link.title = name;
  link.style.setProperty("--swatch", `var(--${KINDS[profile.kinds[frame]]})`);
  return element("tr", ...cells, element("td", link));
}

/** @type {(selection: Stacks, frame: number) => void} */
function showNeighbours(selection, frame) {
  byId("chosen").textContent = profile.texts[frame] || "";
  for (const [id, heading, step] of /** @type {const} */ ([
    ["callers", "Called by", -1],
    ["callees", "Calls", 1],
  ])) {
    const rows = tallyNeighbours(selection, frame, step)
      .slice(0, SHOWN_ROWS)
      .map(([neighbour, amount]) => functionRow(id, neighbour, [amount]));
    byId(id).replaceChildren(element("tr", element("th", "Total"), element("th", heading)), ...rows);
  }
}

/** @type {(state: State, selection: Stacks, matches: Uint8Array | null) => void} */
function showTables(state, selection, matches) {
  const { texts } = profile;
  const functions = tallyFunctions(selection).filter(({ frame }) => !matches || matches[frame]);
  const column = state.sort === "total" ? "total" : "self";
  functions.sort((a, b) =>
    state.sort === "name"
      ? Number(texts[a.frame] > texts[b.frame]) || -1
      : rankOf(b[column]) - rankOf(a[column]) || rankOf(b.total) - rankOf(a.total)
  );
  const chosen = state.chosen || !functions.length ? parseInt(state.chosen) : functions[0].frame;
  const headings = Object.entries({ "": "Self", total: "Total", name: "Function" }).map(([sort, text]) => {
    const heading = element("th", button(`sort ${text}`, { sort }, text));
    if (sort === state.sort) heading.setAttribute("aria-sort", sort === "name" ? "ascending" : "descending");
    return heading;
  });
  const rows = functions.slice(0, SHOWN_ROWS).map(({ frame, self, total }) => {
    const row = functionRow("functions", frame, [self, total]);
    row.setAttribute("aria-selected", String(frame === chosen));
    return row;
  });

  byId("functions").replaceChildren(element("tr", ...headings), ...rows);
  byId("details").textContent =
    functions.length > SHOWN_ROWS
      ? `The first ${SHOWN_ROWS} of ${functions.length} functions. Search to find the others.`
      : `${functions.length} functions.`;
  showNeighbours(selection, chosen);
}
