// Keeps the answer list and the dialog in step with the URL and the browser's history.

// `isAnswerUrl`: the URL opened the dialog. `hasOrigin`: the previous history entry is in this page.
const route = { isAnswerUrl: false, hasOrigin: false };
// Marks a history entry whose filter is listed even if it selects one answer.
const LIST_STATE = "list";

const replaceUrlWithList = () => history.replaceState(LIST_STATE, "", buildFilterUrl(answerList.filter));

// Each change adds a history entry, except for further keystrokes in the search box.
function navigateToFilter(filter) {
  const isTyping = filter.text && answerList.filter.text && filter.text !== answerList.filter.text;
  if (!isTyping) {
    replaceUrlWithList();
    history.pushState(null, "");
  }
  updateAnswerList(Object.fromEntries(Object.entries(filter).filter(([, value]) => value)));
  replaceUrlWithList();
  if (document.activeElement === document.body) focusAnswerList();
}

function focusAnswerList() {
  const heading = document.querySelector("#answers h2");
  heading.tabIndex = -1;
  heading.focus({ preventScroll: true });
}

// A URL that selects one answer opens it, and one that selects several lists them.
function applyUrl({ isInitial = false } = {}) {
  const [path, query] = location.hash.split(/\?(.*)/s);
  const filter = Object.fromEntries(new URLSearchParams(query));
  const matches = path === "#answers" && query != null ? filterAnswers(filter) : null;
  const isSingleMatch = matches?.length === 1 && history.state !== LIST_STATE;
  const selected = path === "#answer" ? answers[Number(filter.row)] : isSingleMatch && matches[0];
  const wasAnswerUrl = route.isAnswerUrl;
  route.isAnswerUrl = Boolean(selected);
  if (selected) {
    if (!wasAnswerUrl) route.hasOrigin = !isInitial;
    return openAnswer(selected, matches ?? answerList.table.rows);
  }
  dialog.close();
  // An unchanged filter keeps the list's page.
  if ((matches || !path) && buildFilterUrl(filter) !== buildFilterUrl(answerList.filter)) updateAnswerList(filter);
  // After the dialog closes, the browser restores the scroll position and the focus.
  if (matches && !wasAnswerUrl) {
    document.getElementById("answers").scrollIntoView();
    focusAnswerList();
  }
}

// Closing the dialog is the same as Back, so that it leaves no duplicate history entry.
dialog.addEventListener("close", () => {
  if (!route.isAnswerUrl || dialog.open) return;
  if (route.hasOrigin) return history.back();
  route.isAnswerUrl = false;
  replaceUrlWithList();
});
addEventListener("hashchange", () => applyUrl());
// A link to the current URL fires no `hashchange` event.
addEventListener("click", (event) => event.target.closest("a")?.getAttribute("href") === location.hash && applyUrl());
