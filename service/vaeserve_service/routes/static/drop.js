// A place that takes files, from a picker, a drop or the clipboard.

import { element, hint } from "./dom.js";

/** `take` gets a list of at least one file. */
export function dropZone(label, accept, take, multiple = false) {
  const input = element("input", { type: "file", accept, multiple, hidden: true });
  const offer = (files) => {
    if (files.length && zone.isConnected) take([...files]);
  };
  input.onchange = () => {
    offer(input.files);
    input.value = ""; // the same file may be edited and picked again
  };
  const choose = element("button.primary", { type: "button", onclick: () => input.click() }, label);
  const or = hint(`or drop or paste ${multiple ? "them" : "one"} here`);
  const zone = element("div.drop", {}, choose, or, input);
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
      offer(event.dataTransfer.files);
    },
    onpaste: (event) => offer(event.clipboardData.files),
  });
  return zone;
}
