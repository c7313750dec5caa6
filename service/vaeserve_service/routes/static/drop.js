// A place that takes a file, from a picker, a drop or the clipboard.

import { element, hint } from "./dom.js";

export function dropZone(label, accept, take) {
  const input = element("input", { type: "file", accept, hidden: true });
  const offer = (file) => {
    if (file && zone.isConnected) take(file);
  };
  input.onchange = () => {
    offer(input.files[0]);
    input.value = ""; // the same file may be edited and picked again
  };
  const choose = element("button.primary", { type: "button", onclick: () => input.click() }, label);
  const zone = element("div.drop", {}, choose, hint("or drop or paste one here"), input);
  // The whole page takes a drop, since a near miss would have the browser open the file.
  Object.assign(document.body, {
    ondragover(event) {
      event.preventDefault();
      zone.classList.add("over");
    },
    ondragleave: () => zone.classList.remove("over"),
    ondrop(event) {
      event.preventDefault();
      zone.classList.remove("over");
      offer(event.dataTransfer.files[0]);
    },
    onpaste: (event) => offer(event.clipboardData.files[0]),
  });
  return zone;
}
