// Logs in, and shows the page that the address names.
import { logIn, session } from './api.js';
import { fill, h } from './dom.js';
import { keyPage } from './pages/key.js';
import { loadsPage } from './pages/loads.js';
import { nodesPage } from './pages/nodes.js';
import { queryPage } from './pages/query.js';
import { tablePage } from './pages/table.js';
import { tablesPage } from './pages/tables.js';
import { uploadPage } from './pages/upload.js';
import { address, button, field, notice, render, select } from './widgets.js';

// A page is a function of its parameters, and of a signal that aborts when the user leaves it.
const pages = new Map([
  ['query', { title: 'Query', make: queryPage }],
  ['tables', { title: 'Tables', make: (parameters, signal) => (parameters.has('table') ? tablePage(parameters) : tablesPage(signal)) }],
  ['key', { title: 'Key history', make: keyPage }],
  ['loads', { title: 'Loads', make: loadsPage }],
  ['upload', { title: 'Upload', make: uploadPage }],
  ['nodes', { title: 'Nodes', make: nodesPage }],
]);

const brand = () => h('div.brand', h('img', { src: '/console/mark.svg', alt: '' }), 'Tidemark');

function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem('theme') ?? 'system';
}

function themeChooser() {
  const choices = [['system', 'System theme'], ['light', 'Light'], ['dark', 'Dark']];
  return select(choices, document.documentElement.dataset.theme, {
    'aria-label': 'Theme',
    onchange(event) {
      localStorage.setItem('theme', event.target.value);
      applyTheme();
    },
  });
}

/** Reloading forgets the password, and all that the pages hold. */
function logOut() {
  sessionStorage.clear();
  location.reload();
}

function showConsole(user) {
  const names = [...pages.keys()];
  const links = names.map((name, i) =>
    h('a', { href: address(name), title: `Alt+${i + 1}`, 'aria-keyshortcuts': `Alt+${i + 1}` }, pages.get(name).title));
  const main = h('main', { tabindex: -1 });
  fill(document.body,
    h('header.top', brand(), h('nav', links), h('div.tools', themeChooser(), h('span.user', user), button('Log out', logOut))), main);

  let visit;
  async function route() {
    visit?.abort();
    visit = new AbortController();
    const [, asked, query] = location.hash.match(/^#\/(\w*)\??(.*)$/) ?? [];
    const name = pages.has(asked) ? asked : names[0];
    links.forEach((each, i) => each.setAttribute('aria-current', names[i] === name ? 'page' : 'false'));
    document.title = `${pages.get(name).title} · Tidemark`;
    const page = h(`div.page.${name}-page`);
    fill(main, page).focus();
    await render(page, () => pages.get(name).make(new URLSearchParams(query), visit.signal));
    page.querySelector('[data-first]')?.focus();
  }
  addEventListener('hashchange', route);
  addEventListener('keydown', (event) => {
    // Where Alt and a digit type a sign, as # on a British Mac, the sign wins.
    const typesSign = /^[#@|[\]{}\\]$/.test(event.key);
    const target = links[event.code?.match(/^Digit(\d)$/)?.[1] - 1];
    if (!target || !event.altKey || event.ctrlKey || event.shiftKey || typesSign) return;
    event.preventDefault();
    target.click();
  });
  session.addEventListener('refused', logOut);
  route();
}

async function enter(user, password) {
  await logIn(user, password);
  // A login without a password has no secret, so it may outlast a reload.
  if (password === '') sessionStorage.setItem('user', user);
  showConsole(user);
}

function showLogin() {
  const user = h('input', { name: 'username', value: 'root', autocomplete: 'username', autocapitalize: 'off', required: true });
  const password = h('input', { name: 'password', type: 'password', autocomplete: 'current-password' });
  const submit = h('button.primary', 'Log in');
  const outcome = h('div');
  async function onsubmit(event) {
    event.preventDefault();
    submit.disabled = true;
    await enter(user.value, password.value).catch((error) => fill(outcome, notice(error.message)));
    submit.disabled = false;
  }
  fill(document.body, h('main.login', h('form.card', { onsubmit },
    brand(), h('p.muted', 'Log in with your database account.'), field('User', user), field('Password', password), submit, outcome)));
  user.select();
}

applyTheme();
if (sessionStorage.getItem('user') === null) showLogin();
else enter(sessionStorage.getItem('user'), '').catch(showLogin);
