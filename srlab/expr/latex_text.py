"""Any text as ASCII that pdflatex sets with no package. A character that it has no glyph for shows as [U+6E29]."""

import unicodedata


def _paired(characters: str, words: str, template: str) -> dict[str, str]:
    return {character: template % word for character, word in zip(characters, words.split(), strict=True)}


_SPELLINGS = (
    {character: "\\" + character for character in "#$%&_{}"}
    | _paired("\\^~<>|", "textbackslash textasciicircum textasciitilde textless textgreater textbar", r"\%s{}")
    | _paired("ßøØæÆœŒłŁı", "ss o O ae AE oe OE l L i", r"\%s{}")
    | _paired("αβγδεζηθικλμ", "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu", r"$\%s$")
    | _paired("νξπρστυφχψως", "nu xi pi rho sigma tau upsilon phi chi psi omega varsigma", r"$\%s$")
    | _paired("ΓΔ∆ΘΛΞΠΣΥΦΨΩ", "Gamma Delta Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega", r"$\%s$")
    | _paired("±×÷·⋅≤≥≈≠∞∂∇", "pm times div cdot cdot leq geq approx neq infty partial nabla", r"$\%s$")
    | _paired("√→ħℏℓ⊙☉⊕⟨⟩", "surd to hbar hbar ell odot odot oplus langle rangle", r"$\%s$")
    | _paired("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "A B E Z H I K M N O P T X o", "%s")
    | _paired("°′‰−‐–—‘’“”⁄", r"$^\circ$ $'$ $^0\!/_{00}$ $-$ - -- --- ` ' `` '' /", "%s")
)
# By their combining marks: grave, acute, circumflex, tilde, macron, breve, dot, diaeresis, ring, ...
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327", "`'^~=u.\"rHvdc"))
_SCRIPTS = {"<super>": r"$^{\text{%s}}$", "<sub>": r"$_{\text{%s}}$"}


def latex_text(text: str) -> str:
    pieces: list[str] = []
    for character in unicodedata.normalize("NFD", text):
        if character in _ACCENTS and pieces and "$" not in pieces[-1]:
            pieces[-1] = rf"\{_ACCENTS[character]}{{{pieces[-1]}}}"
        else:
            pieces.append(_spelling(character))
    return "".join(pieces)


def _spelling(character: str) -> str:
    if character in _SPELLINGS:
        return _SPELLINGS[character]
    if character.isspace():
        return " "
    if character.isascii() and character.isprintable():
        return character
    if (plainer := unicodedata.normalize("NFKD", character)) != character:
        return _SCRIPTS.get(unicodedata.decomposition(character).split()[0], "%s") % latex_text(plainer)
    return f"[U+{ord(character):04X}]"
