// Sorting and filtering for tables marked ss-list. The page reads whole without this.
for (const table of document.querySelectorAll("table.ss-list")) {
  const body = table.tBodies[0], rows = [...body.rows];

  const controls = document.createElement("p");
  controls.className = "ss-controls";
  controls.innerHTML = '<input type="search" placeholder="Find a feature" aria-label="Find a feature"> ' +
    '<label><input type="checkbox"> only flagged</label> <span aria-live="polite"></span>';
  const [search, flagged] = controls.querySelectorAll("input");
  flagged.parentNode.hidden = !body.querySelector(".ss-flag");
  controls.oninput = () => {
    const wanted = search.value.trim().toLowerCase();
    for (const row of rows) {
      const names = [...row.querySelectorAll(".ss-t")].map(cell => cell.textContent).join(" ").toLowerCase();
      row.hidden = !names.includes(wanted) || (flagged.checked && !row.querySelector(".ss-flag"));
    }
    controls.lastChild.textContent = `${rows.filter(row => !row.hidden).length} of ${rows.length}`;
  };
  table.parentNode.before(controls);

  for (const heading of table.querySelectorAll("th:not(.ss-b)")) {
    const button = document.createElement("button");
    button.append(...heading.childNodes);
    heading.append(button);
    button.onclick = () => {
      const sign = heading.ariaSort == "ascending" ? -1 : 1, text = row => row.cells[heading.cellIndex].textContent;
      const compare = heading.matches(".ss-n") ? byNumber : (a, b) => a.localeCompare(b, undefined, {numeric: true});
      for (const other of heading.parentNode.cells) other.ariaSort = null;
      heading.ariaSort = sign > 0 ? "ascending" : "descending";
      body.append(...[...rows].sort((a, b) => sign * compare(text(a), text(b))));
    };
  }
}

// A p-value such as 9e-941 is too small for a number, so ties go by the exponent.
function byNumber(a, b) {
  const value = text => parseFloat(text.split("->").pop().replaceAll(",", "")) || 0;
  const exponent = text => Number(text.split("e")[1] || 0);
  return value(a) - value(b) || exponent(a) - exponent(b);
}

function reveal() {
  const target = document.getElementById(location.hash.slice(1));
  if (target) target.open = true;
}
addEventListener("hashchange", reveal);
reveal();
addEventListener("beforeprint", () => document.querySelectorAll("details").forEach(one => one.open = true));
