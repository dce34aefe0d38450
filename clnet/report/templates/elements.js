// What the other scripts share. Names come from the data, so they reach the page only as text nodes.

const byName = new Intl.Collator("en", { numeric: true }).compare;
const counted = (count) => count.toLocaleString("en");
const plural = (count, noun) => `${counted(count)} ${count === 1 ? noun : noun.replace(/(?<=[^aeiou])y$/, "ie").replace(/(?<=s|ch)$/, "e") + "s"}`;
const tidied = (text) => text.trim().replace(/\s+/g, " ");

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

// It is no button, since browsers leave a button's text out of a selection, or put it on a line of its own.
function link(text, act) {
  const made = element("a", "", text);
  made.href = "#";
  made.draggable = false;
  made.addEventListener("click", (event) => {
    event.preventDefault();
    act();
  });
  return made;
}

// Unlike replaceChildren(...children), it takes any number.
function fill(parent, children) {
  const all = document.createDocumentFragment();
  for (const child of children) all.append(child);
  parent.replaceChildren(all);
}

function fromBase64(text) {
  const characters = atob(text);
  const bytes = new Uint8Array(characters.length);
  for (let at = 0; at < characters.length; at++) bytes[at] = characters.charCodeAt(at);
  return bytes;
}

// The file is named after the algorithm, the view that the section belongs to, and these words.
function download(section, words, ending, blob) {
  const view = section.dataset.view ? document.querySelector(".switch select").value : "";
  const name = [document.body.dataset.algorithm, view, ...words].join(" ").match(/[\p{L}\p{N}_]+/gu).join("-");
  const anchor = element("a");
  anchor.href = URL.createObjectURL(blob);
  anchor.download = `${name.slice(0, 100)}.${ending}`;
  anchor.click();
  setTimeout(() => URL.revokeObjectURL(anchor.href), 60000);
}

async function copy(section, text, what) {
  const status = section.querySelector(".done");
  try {
    await navigator.clipboard.writeText(text);
    status.textContent = `Copied ${what}.`;
  } catch {
    status.textContent = "The browser does not let this page copy. Select the text, or download it.";
  }
}
