const LIVE_MILLISECONDS = 2000;
const IDLE_MILLISECONDS = 6000;
const offline = document.getElementById("offline");
let shown = document.querySelector("main").innerHTML;

// Airflow keeps its theme in the storage that this page shares. Without a choice, the system decides.
function followTheme() {
  const theme = localStorage.getItem("theme");
  document.documentElement.style.colorScheme = ["light", "dark"].includes(theme) ? theme : "";
}

async function refresh() {
  const reply = await fetch(location.href);
  const isReport = (reply.headers.get("Content-Security-Policy") ?? "").startsWith("sandbox");
  if (isReport) return location.reload();
  const fresh = new DOMParser().parseFromString(await reply.text(), "text/html").querySelector("main");
  if (fresh.innerHTML === shown) return;
  shown = fresh.innerHTML;
  for (const open of document.querySelectorAll("details[open]")) {
    fresh.ownerDocument.getElementById(open.id)?.setAttribute("open", "");
  }
  document.querySelector("main").replaceWith(fresh);
  labelStopButtons();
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
  setTimeout(follow, document.querySelector("[data-live]") ? LIVE_MILLISECONDS : IDLE_MILLISECONDS);
}

// Airflow's frame allows no dialog, so the button itself asks.
let stopToConfirm = null;
document.addEventListener("click", async ({ target }) => {
  const address = target.dataset.stop;
  if (!address || address !== stopToConfirm) {
    stopToConfirm = address;
    labelStopButtons();
    return;
  }
  stopToConfirm = null;
  target.disabled = true;
  const reply = await fetch(address, { method: "POST", headers: { "X-Requested-With": "fetch" } });
  target.textContent = reply.ok ? "Stopping" : "Airflow refused to stop it";
});

// Airflow's frame allows downloads only from 3.3.2 on. Before that, the page around it follows the link.
document.addEventListener("click", (event) => {
  const link = event.target.closest("a[download]");
  const sandbox = window.frameElement?.sandbox;
  if (!link || !sandbox?.length || sandbox.contains("allow-downloads")) return;
  event.preventDefault();
  Object.assign(parent.document.createElement("a"), { href: link.href, download: "" }).click();
});

function labelStopButtons() {
  for (const button of document.querySelectorAll("[data-stop]:enabled")) {
    const asks = button.dataset.stop === stopToConfirm;
    button.textContent = asks ? "Really stop? Finished results are kept" : "Stop";
  }
}

addEventListener("storage", followTheme);
followTheme();
wait();
