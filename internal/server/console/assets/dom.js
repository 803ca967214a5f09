// Builds elements. A string always becomes a text node, so no value is ever read as markup.

function build(node, classes, properties, children) {
  if (classes.length > 0) node.classList.add(...classes);
  for (const [name, value] of Object.entries(properties)) {
    if (name.startsWith('on')) node.addEventListener(name.slice(2), value);
    else if (name.startsWith('--')) node.style.setProperty(name, value);
    else if (value !== false && value != null) node.setAttribute(name, value === true ? '' : value);
  }
  return fill(node, children);
}

/** Replaces a node's children. Arrays are flattened, and null, undefined and false are left out. */
export function fill(node, ...children) {
  const fragment = new DocumentFragment();
  for (const child of children.flat(Infinity)) {
    if (child != null && child !== false) fragment.append(child);
  }
  node.replaceChildren(fragment);
  return node;
}

/** h('a.quiet', {href: '#'}, 'text') makes an element. The properties may be left out. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split('.');
  const properties = rest[0]?.constructor === Object ? rest.shift() : {};
  return build(document.createElement(tag), classes, properties, rest);
}

export function svg(selector, properties, ...children) {
  const [tag, ...classes] = selector.split('.');
  return build(document.createElementNS('http://www.w3.org/2000/svg', tag), classes, properties, children);
}
