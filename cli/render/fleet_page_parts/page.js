"use strict";
const byId = (id) => document.getElementById(id);
const table = byId("hosts");
const hosts = [...table.tBodies];
function cellText(host, column) {
  const cell = host.rows[0].cells[column];
  return cell?.dataset.order ?? cell?.textContent.trim() ?? "";
}
// Numeric, so that host-9 comes before host-10, and 6.8 before 6.12.
const order = new Intl.Collator(undefined, { numeric: true });

function filter() {
  const words = byId("filter").value.toLowerCase().split(/\s+/);
  const verdict = byId("verdict").value;
  for (const host of hosts) {
    const text = host.rows[0].textContent.toLowerCase();
    host.hidden =
      !words.every((word) => text.includes(word)) ||
      (verdict !== "" && host.dataset.verdict !== verdict) ||
      (byId("drifting").checked && !("drift" in host.dataset));
  }
  byId("shown").value = `${hosts.filter((host) => !host.hidden).length} of ${hosts.length}`;
}

function sortBy(heading) {
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of heading.parentElement.cells) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const column = heading.cellIndex;
  hosts.sort((a, b) => sign * order.compare(cellText(a, column), cellText(b, column)));
  table.append(...hosts);
}

document.addEventListener("input", filter);
document.addEventListener("click", ({ target }) => {
  if (target.matches("[data-cause]")) {
    byId("filter").value = target.dataset.cause;
    filter();
    byId("filter").focus();
  } else if (target.matches("thead button")) {
    sortBy(target.parentElement);
  } else if (target.matches("[aria-expanded]")) {
    const detail = target.closest("tbody").rows[1];
    detail.hidden = !detail.hidden;
    target.ariaExpanded = String(!detail.hidden);
  }
});
filter();
