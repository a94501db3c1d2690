// Conveniences only: every page and form works without this script.
"use strict";

const refreshEvery = 2500;

// Replaces each [data-live] region with the server's present one, until the server stops marking it so.
async function refresh() {
  if (!document.querySelector("[data-live]")) return;
  try {
    if (document.hidden) return;
    const response = await fetch(location.href);
    if (response.redirected) return location.reload(); // the session has ended
    if (!response.ok) throw new Error(response.statusText);
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    for (const region of document.querySelectorAll("[data-live]")) replace(region, fresh.getElementById(region.id));
    document.body.classList.remove("stale");
  } catch {
    document.body.classList.add("stale");
  } finally {
    setTimeout(refresh, refreshEvery);
  }
}

// Leaves a text selection alone, and keeps the keyboard's place and what was scrolled.
function replace(region, next) {
  const selection = getSelection();
  if (!next || region.isEqualNode(next) || (!selection.isCollapsed && region.contains(selection.anchorNode))) return;
  const stops = (root) => [...root.querySelectorAll("a, button, summary, [tabindex]")];
  const place = stops(region).indexOf(document.activeElement);
  const scrolled = stops(region).map((stop) => stop.scrollTop);
  region.replaceWith(next);
  stops(next).forEach((stop, i) => (stop.scrollTop = scrolled[i] ?? 0));
  if (place >= 0) stops(next)[place]?.focus({ preventScroll: true });
}

setTimeout(refresh, 1000);

// A page that shows a secret takes another address, so that reloading does not send its form again.
const leaving = document.querySelector("[data-address]");
if (leaving) history.replaceState(null, "", leaving.dataset.address);

for (const button of document.querySelectorAll("[data-copy]")) {
  const source = document.getElementById(button.dataset.copy);
  button.hidden = !navigator.clipboard;
  button.addEventListener("click", async () => {
    await navigator.clipboard.writeText(source.textContent);
    button.textContent = "Copied";
  });
}

for (const input of document.querySelectorAll("[data-narrows]")) {
  input.hidden = false;
  input.addEventListener("keydown", (event) => event.key === "Enter" && event.preventDefault());
  input.addEventListener("input", () => {
    for (const choice of document.getElementById(input.dataset.narrows).children) {
      choice.hidden = !choice.textContent.toLowerCase().includes(input.value.toLowerCase());
    }
  });
}
