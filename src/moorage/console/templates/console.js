// Keeps a page current. Without this script every view still works, as it was when it was loaded.
"use strict";

const PAUSE_MS = 1000;

// Replaces the parts that have changed, and keeps the keyboard's place. Forms are never among them.
function update(page) {
  for (const part of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(part.id);
    if (!fresh || fresh.innerHTML === part.innerHTML) continue;
    const links = () => [...part.querySelectorAll("a")].filter((link) => link.href === focused.href);
    const focused = document.activeElement;
    const at = links().indexOf(focused);
    part.replaceChildren(...fresh.childNodes);
    if (at >= 0) (links()[at] ?? links()[0])?.focus({ preventScroll: true });
  }
  Object.assign(document.body.dataset, page.body.dataset);
  document.title = page.title;
}

async function read(address) {
  const reply = await fetch(address);
  // A console that was started again has another token.
  if (reply.status === 403) throw new Error("refused");
  return reply.text();
}

async function refresh() {
  const { follows, version } = document.body.dataset;
  // A page that someone is copying from stays still.
  if (follows === "changes" && (document.hidden || !getSelection().isCollapsed)) return;
  if (follows === "changes" && (await read("/version")) === version) return;
  update(new DOMParser().parseFromString(await read(location.href), "text/html"));
}

async function follow() {
  while (document.body.dataset.follows !== "never") {
    await new Promise((resume) => setTimeout(resume, PAUSE_MS));
    document.getElementById("unreachable").hidden = await refresh().then(() => true, () => false);
  }
}

document.addEventListener("keydown", (event) => {
  if (event.key === "/" && !event.target.matches("input")) {
    event.preventDefault();
    document.getElementById("search").focus();
  } else if (event.key === "Escape" && document.querySelector("aside:target")) {
    location.hash = "closed";
  }
});

follow();
