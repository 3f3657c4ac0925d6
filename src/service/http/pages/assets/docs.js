// Swagger UI has a dark theme, but no rule for when to use it.

const scheme = matchMedia("(prefers-color-scheme: dark)");
scheme.onchange = () => document.documentElement.classList.toggle("dark-mode", scheme.matches);
scheme.onchange();
