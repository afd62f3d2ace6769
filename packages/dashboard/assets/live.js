// The server draws every page. This only refreshes the live part, and asks before a redrive.
const INTERVAL = 2000;
const region = document.querySelector('[data-live]');
const problem = document.querySelector('#problem');

async function refresh() {
  try {
    const response = await fetch(region.dataset.live);
    if (response.status === 401) throw new Error('Reload the page to sign in again');
    const text = await response.text();
    if (!response.ok) throw new Error(text);
    // Replacing it would take away a selection, the keyboard's place, or a button that is being pressed.
    if (getSelection().isCollapsed && !region.querySelector(':focus-visible, :active')) region.innerHTML = text;
    problem.hidden = true;
  } catch (error) {
    problem.textContent = `These figures are out of date. ${error.message}`;
    problem.hidden = false;
  }
}

async function keepFresh() {
  if (!document.hidden) await refresh();
  setTimeout(keepFresh, INTERVAL);
}

if (region) setTimeout(keepFresh, INTERVAL);

document.addEventListener('submit', (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});
