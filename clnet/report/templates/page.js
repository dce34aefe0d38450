// The page as a whole: its switch between views, and what the browser's history keeps of the reader's choices.

const isFramed = window.top !== window; // as in a notebook, whose history is not the page's to change
const chooser = document.querySelector(".switch select");
const viewers = new Map(); // by their sections' ids
const isSetUp = new WeakSet();

// Only the view that is shown is in the document, since figures of one name share the ids within them.
// Each part of a view has a mark in the document, after which it goes.
for (const waiting of document.querySelectorAll("template")) waiting.replaceWith(waiting.content.firstElementChild);
const partsOfViews = [...document.querySelectorAll("[data-view]")].map((part) => {
  const mark = document.createComment("");
  part.before(mark);
  return [mark, part];
});

function remember() {
  const states = [...viewers].map(([id, viewer]) => [id, viewer.state]);
  if (!isFramed) history.replaceState({ view: chooser?.selectedIndex, viewers: Object.fromEntries(states) }, "");
}

function visit(change) {
  remember();
  if (!isFramed) history.pushState(null, "");
  change();
  remember();
}

// Shows the view that is chosen, and sets up those of its sections that are new. `states` are the viewers' to restore.
function showView(states = {}) {
  const scrolled = window.scrollY;
  for (const [mark, part] of partsOfViews) {
    if (chooser && Number(part.dataset.view) !== chooser.selectedIndex) part.remove();
    else if (!part.isConnected) mark.after(part);
  }
  for (const [id, state] of Object.entries(states)) viewers.get(id)?.restore(state);
  for (const section of document.querySelectorAll("section")) {
    if (isSetUp.has(section)) continue;
    isSetUp.add(section);
    if (section.matches(".table")) setUpTable(section);
    if (section.matches(".figure")) setUpFigure(section);
    if (!section.matches(".viewer")) continue;
    setUpViewer(section, visit).then((viewer) => {
      if (!viewer) return;
      viewers.set(section.id, viewer);
      if (states[section.id]) viewer.restore(states[section.id]);
    });
  }
  if (window.scrollY !== scrolled) window.scrollTo(0, scrolled);
}

function recall() {
  if (chooser?.options[history.state?.view]) chooser.selectedIndex = history.state.view;
  showView(history.state?.viewers);
}

// In a frame, a link to a part would otherwise load the notebook's own address.
for (const anchor of document.querySelectorAll("nav a")) {
  anchor.addEventListener("click", (event) => {
    if (!isFramed) return remember();
    event.preventDefault();
    document.querySelector(anchor.getAttribute("href")).scrollIntoView();
  });
}
document.addEventListener("focusout", remember); // which comes before the reader can leave the page
let pause; // browsers refuse many changes of the history in a short time
document.addEventListener("input", () => {
  clearTimeout(pause);
  pause = setTimeout(remember, 300);
});
window.addEventListener("popstate", recall);
window.addEventListener("beforeprint", () => document.querySelector(".summary")?.setAttribute("open", ""));
chooser?.addEventListener("change", () => {
  showView();
  remember();
});
if (chooser) chooser.closest(".switch").hidden = false;

const methods = document.querySelector("#methods");
methods.querySelector(".copy").addEventListener("click", () => copy(methods, tidied(methods.querySelector(".methods").textContent), "it"));
methods.querySelector(".tools").hidden = false;
recall();
