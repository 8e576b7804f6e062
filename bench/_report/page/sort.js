const byText = new Intl.Collator(undefined, { numeric: true }).compare;

function sortBy(heading) {
  const ascending = heading.getAttribute("aria-sort") !== "ascending";
  for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", ascending ? "ascending" : "descending");
  const body = heading.closest("table").tBodies[0];
  const rows = [...body.rows].sort((first, second) => {
    const [a, b] = [first, second].map((row) => row.cells[heading.cellIndex]);
    // Empty cells come last in either direction.
    const [noA, noB] = [a, b].map((cell) => !cell.textContent || (cell.matches(".number") && !cell.dataset.value));
    if (noA || noB) return noA - noB;
    const order = a.dataset.value ? a.dataset.value - b.dataset.value : byText(a.textContent, b.textContent);
    return ascending ? order : -order;
  });
  body.append(...rows);
}

for (const heading of document.querySelectorAll("th")) {
  heading.addEventListener("click", () => sortBy(heading));
}
