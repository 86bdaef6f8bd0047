// Element factories. Text enters the page only as text nodes, so it cannot become markup.

const MAX_EAGER_OPTION_COUNT = 200;

// Escapes the characters that would reorder or hide the text around them.
const escapeControlCharacters = (text) =>
  text.replace(
    /[^\P{Cc}\t\n\r]|[\u202a-\u202e\u2066-\u2069]/gu,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );

function setChildren(element, ...children) {
  const present = children.flat(Infinity).filter((child) => child != null && child !== false && child !== "");
  element.replaceChildren(
    ...present.map((child) => (child instanceof Node ? child : escapeControlCharacters(String(child)))),
  );
}

// The factory is called as `html("td.number", {title: "…"}, child, …)`. The attributes are optional.
const createElementFactory =
  (namespace) =>
  (selector, ...children) => {
    const [tag, ...classNames] = selector.split(".");
    const element = document.createElementNS(namespace, tag);
    for (const name of classNames) if (name) element.classList.add(name);
    const attributes = children[0]?.constructor === Object ? children.shift() : {};
    for (const [name, value] of Object.entries(attributes)) {
      if (value == null || value === false) continue;
      if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
      // The Content-Security-Policy forbids style attributes, but allows the CSS object model.
      else if (name === "style") Object.entries(value).forEach((entry) => element.style.setProperty(...entry));
      else element.setAttribute(name, value);
    }
    setChildren(element, children);
    return element;
  };
const html = createElementFactory("http://www.w3.org/1999/xhtml");
const svg = createElementFactory("http://www.w3.org/2000/svg");
const mathml = createElementFactory("http://www.w3.org/1998/Math/MathML");

const renderButton = (label, onclick, attributes) => html("button", { type: "button", onclick, ...attributes }, label);
const renderNote = (...text) => html("p.note", text);
const renderSection = (id, title, ...content) =>
  html("section", { id, "data-title": title }, html("h2", title), content);
const renderCard = (title, description, ...content) =>
  html("div.card", html("h3", title), description && renderNote(description), content);
const renderList = (items) =>
  items.length > 0 &&
  html(
    "ul.remarks",
    items.map((item) => html("li", item)),
  );

// `renderContent` receives whether the element is expanded. With no `expandLabel` there is no toggle.
function renderExpandable(selector, renderContent, expandLabel) {
  const element = html(selector);
  function updateContent(isExpanded) {
    function toggleContent() {
      updateContent(!isExpanded);
      element.lastChild.focus();
    }
    const attributes = { class: "expander", "aria-expanded": String(isExpanded) };
    const toggle = expandLabel && renderButton(isExpanded ? "Show less" : expandLabel, toggleContent, attributes);
    setChildren(element, renderContent(isExpanded), toggle);
  }
  updateContent(false);
  return element;
}

// Allows a line break after each underscore and slash of `name`.
const renderName = (name) => name?.split(/(?<=[_/])/).map((part, index) => [index > 0 && html("wbr"), part]);

// `options` are [value, label] pairs. The element's `setValue` does not call `onchange`.
function renderSelect(label, options, onchange) {
  const select = html("select", { "aria-label": label, onchange: () => onchange(select.value) });
  // Laying out thousands of options takes seconds, so a long list has only the selected one until it is used.
  let isPopulated = options.length <= MAX_EAGER_OPTION_COUNT;
  select.setValue = (selected) => {
    const listed = options.filter(([value]) => isPopulated || value === selected);
    if (!isPopulated || select.length < listed.length) {
      setChildren(
        select,
        listed.map(([value, text]) => html("option", { value }, text)),
      );
    }
    select.value = selected;
  };
  for (const eventName of ["pointerdown", "focus"]) {
    select.addEventListener(eventName, () => {
      isPopulated = true;
      select.setValue(select.value);
    });
  }
  select.setValue(options[0][0]);
  return select;
}

// `formats` maps a button label to a file extension and a function that returns the file's Blob.
function renderSaveButtons(caption, name, formats) {
  const buttons = Object.entries(formats).map(([label, [extension, createBlob]]) => {
    async function saveFile() {
      const href = URL.createObjectURL(await createBlob());
      html("a", { href, download: `${name}.${extension}`.replace(/[^\p{L}\p{N}.]+/gu, "-") }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
    }
    return renderButton(label, saveFile, { "aria-label": `Save ${name} as ${label}` });
  });
  return html("span.save", caption, buttons);
}
