// Paginated lists, and tables that can be sorted, filtered and saved.

const MIN_SEARCHABLE_COUNT = 7;
const MAX_WIDE_COLUMN_COUNT = 10;
const collator = new Intl.Collator("en", { numeric: true });

// `renderPage` receives the items of one page, and all items that match the search.
// The search box is rendered only if `getSearchText` is given.
function renderPaginated(items, { pageSize, renderPage, getSearchText, label, footer }) {
  const [body, pager] = [html("div"), html("div.pager")];
  let [searchTerms, pageIndex] = [[], 0];

  const matchesSearch = (text) => searchTerms.every((term) => text.includes(term));
  const filterItems = () =>
    searchTerms.length ? items.filter((item) => matchesSearch(getSearchText(item).toLowerCase())) : items;

  function showPage(index) {
    pageIndex = index;
    const matches = filterItems();
    const [start, end] = [pageIndex * pageSize, Math.min((pageIndex + 1) * pageSize, matches.length)];
    function renderPagerButton(text, step, disabled) {
      function changePage() {
        showPage(pageIndex + step);
        const enabledButtons = [...pager.querySelectorAll("button:enabled")];
        enabledButtons.at(step > 0 ? -1 : 0).focus();
      }
      return renderButton(text, changePage, { disabled });
    }
    setChildren(
      body,
      matches.length ? renderPage(matches.slice(start, end), matches) : html("p.empty", "No rows match the filter."),
    );
    setChildren(
      pager,
      matches.length > pageSize && [
        `${formatInteger(start + 1)} to ${formatProportion(end, matches.length)}`,
        renderPagerButton("Previous", -1, pageIndex === 0),
        renderPagerButton("Next", 1, end === matches.length),
      ],
    );
  }

  function applySearch(event) {
    searchTerms = event.target.value.toLowerCase().split(/\s+/).filter(Boolean);
    showPage(0);
  }

  const searchBox =
    getSearchText &&
    items.length >= MIN_SEARCHABLE_COUNT &&
    html("input", { type: "search", placeholder: "Filter…", "aria-label": `Filter ${label}`, oninput: applySearch });
  showPage(0);
  const element = html("div.paged", searchBox && html("div.tools", searchBox), body, html("div.footer", footer, pager));
  return Object.assign(element, { showPage, filterItems });
}

// A column has a `label` and a `getValue` to sort by. Optional: `renderCell`, `className`, `getShade` (from 0 to 1),
// `getFilter` for the answers that a cell links to, and `exports`, a map from heading to getter for the saved table.
function renderTable(
  label,
  inputRows,
  optionalColumns,
  { getFilter, getUrl, pageSize = 12, isSearchable = true, footer, order = {} } = {},
) {
  const [rows, columns] = [[...inputRows], optionalColumns.filter(Boolean)];

  // `order` has the `label` and the `direction` of the sorted column. A caller can keep it between renderings.
  function sortRows() {
    const column = columns.find((candidate) => candidate.label === order.label);
    if (!column) return;
    rows.sort((first, second) => {
      const [left, right] = [column.getValue(first), column.getValue(second)];
      if (left == null || right == null) return (left == null) - (right == null);
      return order.direction * (typeof left === "string" ? collator.compare(left, right) : left - right);
    });
  }

  function toggleSort(column) {
    Object.assign(order, { label: column.label, direction: order.label === column.label ? -order.direction : 1 });
    const scrollOffset = element.querySelector(".scroll").scrollLeft;
    sortRows();
    element.showPage(0);
    element.querySelector(".scroll").scrollLeft = scrollOffset;
    element.querySelector("[aria-sort] button").focus();
  }

  function renderHeading(column) {
    const direction = order.label === column.label && (order.direction > 0 ? "ascending" : "descending");
    const attributes = { scope: "col", "aria-sort": direction, title: column.title };
    return html(
      `th.${column.className ?? ""}`,
      attributes,
      renderButton(column.label, () => toggleSort(column)),
    );
  }

  function renderRow(row) {
    let previousUrl;
    const cells = columns.map((column) => {
      const content = (column.renderCell ?? column.getValue)(row) ?? EMPTY_CELL;
      const filter = (column.getFilter ?? getFilter)?.(row);
      const href = filter ? buildFilterUrl(filter) : getUrl?.(row);
      // Adjacent cells with the same link share one tab stop.
      const attributes = { href, tabindex: href === previousUrl && -1 };
      previousUrl = href;
      const style = column.getShade && { "--shade": column.getShade(row) };
      return html(
        `td.${column.className ?? ""}`,
        { style },
        href ? html("a", attributes, content) : html("div", content),
      );
    });
    return html("tr", cells);
  }

  function renderPage(pageRows) {
    const parts = [html("thead", html("tr", columns.map(renderHeading))), html("tbody", pageRows.map(renderRow))];
    return html(
      "div.scroll",
      html(`table.${columns.length > MAX_WIDE_COLUMN_COUNT ? "dense" : ""}`, { "aria-label": label }, parts),
    );
  }

  function getExportRows() {
    const getters = columns.flatMap((column) => Object.entries(column.exports ?? { [column.label]: column.getValue }));
    return [
      getters.map(([heading]) => heading),
      ...element.filterItems().map((row) => getters.map(([, getValue]) => getValue(row))),
    ];
  }

  const getSearchText = (row) =>
    columns
      .map((column) => column.getValue(row))
      .filter((value) => typeof value === "string")
      .join(" ");
  sortRows();
  const element = renderPaginated(rows, {
    pageSize,
    renderPage,
    getSearchText: isSearchable && getSearchText,
    label,
    footer: [renderTableExport(label, getExportRows), footer],
  });
  return Object.assign(element, { rows });
}

const createNameColumn = (label, key) => ({
  label,
  className: "name",
  getValue: (row) => row[key],
  renderCell: (row) => renderName(row[key]),
});
const createNumberColumn = (label, getValue, renderCell = (row) => formatNumber(getValue(row))) => ({
  label,
  className: "number",
  getValue,
  renderCell,
});
const createPercentColumn = (label, getValue) =>
  createNumberColumn(label, getValue, (row) => (getValue(row) == null ? null : `${formatPercent(getValue(row))}%`));
const appendDetail = (content, detail, className = "") => [content, detail && html(`small.${className}`, detail)];
