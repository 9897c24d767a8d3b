// Sorts any table by a click on a heading. A list with pages has links there instead, and the console sorts it.
"use strict";

const orders = new Map(); // by the id of the box around a table
const places = new WeakMap(); // where each row came
const collator = new Intl.Collator("en", { numeric: true });

function keyOf(row, column) {
  const cell = row.cells[column];
  return cell?.dataset.sort ?? cell?.textContent.trim().replace(/(\d),(\d)/g, "$1$2") ?? "";
}

function compareKeys(a, b) {
  return Number.isNaN(a - b) ? collator.compare(a, b) : a - b;
}

// With no order, they go back to where they came. Empty cells stay last.
function sorted(items, rowOf, order) {
  const keys = new Map(items.map((item) => [item, order ? keyOf(rowOf(item), order.column) : ""]));
  items.forEach((item, at) => places.has(item) || places.set(item, at));
  return items.sort((a, b) => {
    const [one, other] = [keys.get(a), keys.get(b)];
    return !one - !other || (order?.sign ?? 0) * compareKeys(one, other) || places.get(a) - places.get(b);
  });
}

function arrange(table) {
  const order = orders.get(table.parentNode.id);
  for (const heading of table.tHead.rows[0].cells) {
    if (heading.cellIndex === order?.column) heading.ariaSort = order.sign > 0 ? "ascending" : "descending";
    else heading.ariaSort = null;
  }
  if (table.tBodies.length > 1) table.append(...sorted([...table.tBodies], (body) => body.rows[0], order));
  for (const body of table.tBodies) {
    const rows = sorted([...body.querySelectorAll("tr:not(.region, .more-rows)")], (row) => row, order);
    body.append(...rows, ...body.querySelectorAll(".more-rows"));
  }
}

// Figures start with the largest, and words with A. The third click undoes it.
function turn(table, column) {
  const { id } = table.parentNode;
  const keys = [...table.querySelectorAll("tbody tr")].map((row) => keyOf(row, column));
  const first = /^[-+\d]/.test(keys.find(Boolean) ?? "") ? -1 : 1;
  if (orders.get(id)?.column !== column) orders.set(id, { column, sign: first });
  else if (orders.get(id).sign === first) orders.set(id, { column, sign: -first });
  else orders.delete(id);
  arrange(table);
}

function makeSortable(within) {
  for (const table of within.querySelectorAll("table:not(.paged)")) {
    for (const heading of table.tHead.rows[0].cells) {
      const button = Object.assign(document.createElement("button"), { type: "button", className: "sort" });
      button.append(...heading.childNodes);
      button.addEventListener("click", () => turn(table, heading.cellIndex));
      heading.append(button);
    }
    if (orders.has(table.parentNode.id)) arrange(table);
  }
}
