// Keeps a page current, and says when it is not. Without this script every view still works, as it was when it was loaded.

const PAUSE_MS = 1000;
const TIMEOUT_MS = 5000;
const parts = [...document.querySelectorAll("[data-live]")];
const served = new Map(parts.map((part) => [part, part.innerHTML]));

// What tells a link or a button from most others of its part.
const identity = (control) => `${control.closest(".scroll")?.id} ${control.href ?? control.textContent}`;

// Keeps the keyboard's place, and each table's order and scrolling.
function replace(part, fresh) {
  const focused = document.activeElement;
  const wanted = identity(focused);
  const alike = () => [...part.querySelectorAll("a, button")].filter((control) => identity(control) === wanted);
  const at = alike().indexOf(focused);
  const scrolled = [...part.querySelectorAll(".scroll")].map((box) => [box.id, box.scrollLeft, box.scrollTop]);
  const [x, y] = [scrollX, scrollY];
  served.set(part, fresh.innerHTML);
  part.replaceChildren(...fresh.childNodes);
  makeSortable(part);
  for (const [id, left, top] of scrolled) document.getElementById(id)?.scrollTo(left, top);
  scrollTo(x, y);
  if (at >= 0) (alike()[at] ?? alike()[0])?.focus({ preventScroll: true });
}

// Forms are never among the parts.
function update(page, among) {
  for (const part of among) {
    const fresh = page.getElementById(part.id);
    if (fresh && fresh.innerHTML !== served.get(part)) replace(part, fresh);
  }
}

async function read(address) {
  const reply = await fetch(address, { signal: AbortSignal.timeout(TIMEOUT_MS) });
  // A console that was started again has another token.
  if (reply.status === 403) throw new Error("refused");
  return reply.text();
}

// A page that someone is copying from stays still.
const isPaused = () => document.body.dataset.follows === "changes" && (document.hidden || !getSelection().isCollapsed);

async function refresh() {
  const { follows, version } = document.body.dataset;
  if (follows === "changes" && ((await read("/version")) === version || document.hidden)) return;
  const page = new DOMParser().parseFromString(await read(location.href), "text/html");
  if (isPaused()) return update(page, parts.filter((part) => part.id !== "view"));
  update(page, parts);
  Object.assign(document.body.dataset, page.body.dataset);
  document.title = page.title;
}

// The style sheet picks the banner and the words in the header by this.
async function follow() {
  const show = (state) => (document.documentElement.dataset.state = state);
  show("following");
  while (document.body.dataset.follows !== "never") {
    await new Promise((resume) => setTimeout(resume, PAUSE_MS));
    show(await refresh().then(() => (isPaused() ? "paused" : "following"), () => "unreachable"));
  }
}

document.addEventListener("keydown", (event) => {
  if (event.key === "/" && !event.target.matches("input")) {
    event.preventDefault();
    document.getElementById("search").focus();
  }
});

// After Back, a browser would show what was typed last, above the answer to the earlier question.
addEventListener("pageshow", (event) => event.persisted && [...document.forms].forEach((form) => form.reset()));

makeSortable(document);
follow();
