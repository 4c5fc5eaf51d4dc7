import { logIn } from "./api.js";
import { html, patch } from "./dom.js";
import { explain, field, form, notice } from "./widgets.js";

export function brand() {
  return html("div", { class: "brand" }, html("img", { src: "/console/logo.svg", alt: "" }), "Duologue");
}

/** @param {() => void} onLogin */
export function loginPage(onLogin) {
  document.title = "Log in · Duologue";
  const name = html("input", { required: true, autocomplete: "username", autocapitalize: "off", spellcheck: "false" });
  const password = html("input", { type: "password", autocomplete: "current-password" });
  const refusal = html("div");

  async function submit() {
    try {
      await logIn(name.value, password.value);
      onLogin();
    } catch (failure) {
      patch(refusal, notice("error", explain(failure)));
      password.select();
    }
  }

  const panel = html(
    "div",
    { class: "card" },
    html("h1", {}, "Log in to this node"),
    form("Log in", submit, field("Login", name), field("Password", password), refusal),
  );
  const hint = html("p", {}, "Use a SQL login. The node showed the password of sa at its first start.");
  return html("main", { class: "login" }, brand(), panel, hint);
}
