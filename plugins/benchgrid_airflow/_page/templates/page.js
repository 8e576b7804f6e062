const LIVE_MILLISECONDS = 2000;
const IDLE_MILLISECONDS = 6000;
const FOCUSABLE = "a, button, input, select, summary, textarea";
const offline = document.getElementById("offline");
let shown = document.querySelector("main").innerHTML;

// Airflow keeps its theme in the storage that this page shares. Without a choice, the system decides.
function followTheme() {
  const theme = localStorage.getItem("theme");
  document.documentElement.style.colorScheme = ["light", "dark"].includes(theme) ? theme : "";
}

// A form that the user has begun to fill in stays as it is, so that what they send is about what they read.
function isFormInUse() {
  return document.querySelector("form[data-edited]") || document.activeElement.matches("input, select, textarea");
}

async function refresh() {
  const reply = await fetch(location.href, { headers: { "X-Requested-With": "refresh" } });
  const isReport = (reply.headers.get("Content-Security-Policy") ?? "").startsWith("sandbox");
  if (isReport) return location.reload();
  const fresh = new DOMParser().parseFromString(await reply.text(), "text/html").querySelector("main");
  if (fresh.innerHTML === shown || isFormInUse()) return;
  shown = fresh.innerHTML;
  for (const open of document.querySelectorAll("details[open]")) {
    fresh.ownerDocument.getElementById(open.id)?.setAttribute("open", "");
  }
  const old = document.querySelector("main");
  const focused = old.contains(document.activeElement) ? document.activeElement : null;
  const position = focused && alike(old, focused).indexOf(focused);
  old.replaceWith(fresh);
  labelStopButtons();
  if (focused) alike(fresh, focused)[position]?.focus({ preventScroll: true });
  const next = fresh.querySelector("[data-next]");
  if (next) location.replace(next.href);
}

// The controls that could be this one, so that the keyboard keeps its place when the content is replaced.
function alike(main, control) {
  const key = (each) => each.getAttribute("href") ?? each.dataset.stop ?? each.textContent;
  return [...main.querySelectorAll(FOCUSABLE)].filter((each) => key(each) === key(control));
}

async function follow() {
  try {
    if (!document.hidden) await refresh();
    offline.hidden = true;
  } catch {
    offline.textContent = "Airflow does not answer, so this page may be out of date.";
    offline.hidden = false;
  }
  wait();
}

function wait() {
  if (document.querySelector("main[data-static]")) return;
  setTimeout(follow, document.querySelector("[data-live]") ? LIVE_MILLISECONDS : IDLE_MILLISECONDS);
}

// Airflow's frame may not leave its page, and allows downloads only from 3.3.2 on. So the page around it
// follows those links.
document.addEventListener("click", (event) => {
  const link = event.target.closest("a[download], a[data-airflow]");
  const sandbox = window.frameElement?.sandbox;
  if (!link || !sandbox?.length || event.ctrlKey || event.metaKey) return;
  const isDownload = link.hasAttribute("download");
  if (isDownload && sandbox.contains("allow-downloads")) return;
  event.preventDefault();
  Object.assign(parent.document.createElement("a"), { href: link.href }, isDownload && { download: "" }).click();
});

addEventListener("storage", followTheme);
followTheme();
wait();

