// DOM helpers. User input and data from the previewed page are set as text, never as markup.

export const findElement = (selector, root = document) => root.querySelector(selector);

export const cloneTemplate = (id) =>
  findElement(`template#${id}`).content.firstElementChild.cloneNode(true);

export const createElement = (tagName, textContent) =>
  Object.assign(document.createElement(tagName), { textContent });

// What the server rendered into the page: see get_editor in site_editor.py.
export const initialState = JSON.parse(findElement("#editor").dataset.state);
