"""A study's tables for pdfLaTeX."""

import math
import re
import unicodedata

import pandas as pd

from pymoo_stop.analysis.tables import (
    SummaryRow,
    choose_digits,
    create_summary_table,
    format_number,
    get_baseline_name,
    get_labels,
    get_significance,
)

_TEXT = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*-`'"},  # They would start an option or a ligature.
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"},
    **{"\N{EN DASH}": "{--}", "\N{EM DASH}": "{---}", "…": r"\ldots{}", "ł": r"\l{}", "Ł": r"\L{}", "œ": r"\oe{}"},
}
_SYMBOL_NAMES = (
    "≥geq ≤leq ≠neq ≈approx ≡equiv ∝propto ±pm ∓mp ·cdot ÷div ∞infty √surd ∑Sigma ∂partial ∇nabla ∈in ⊂subset ∩cap "
    "→rightarrow ←leftarrow ↔leftrightarrow ↑uparrow ↓downarrow ≪ll ≫gg †dagger ‡ddagger µmu ϵepsilon ϕphi ϖvarpi "
    "ϑvartheta ςvarsigma λlambda ΛLambda \N{MULTIPLICATION SIGN}times \N{TILDE OPERATOR}sim \N{SCRIPT SMALL L}ell"
)
_MATH = {pair[0]: f"\\{pair[1:]}" for pair in _SYMBOL_NAMES.split()} | {"\N{MINUS SIGN}": "-", "°": r"^\circ"}
_LIKE_LATIN = {"Alpha": "A", "Beta": "B", "Epsilon": "E", "Zeta": "Z", "Eta": "H", "Iota": "I", "Kappa": "K"}
_LIKE_LATIN |= {"Mu": "M", "Nu": "N", "Omicron": "O", "Rho": "P", "Tau": "T", "Chi": "X", "omicron": "o"}
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327", "`'^~=u.\"rHvc", strict=True)
)
_MARKS = {"better": "$+$", "worse": "$-$", "": r"$\approx$"}


def escape_text(text: str) -> str:
    """Escape text. What the default fonts lack is a formula if it can be, and else its code point."""
    return re.sub(r"(?<=\w)\{-\}(?=\w)", "-", "".join(map(_escape_character, unicodedata.normalize("NFC", text))))


def _escape_character(character: str) -> str:
    if character in _TEXT:
        return _TEXT[character]
    if character in _MATH:
        return f"${_MATH[character]}$"
    if " " <= character <= "~" or ("À" <= character <= "ÿ" and character not in "ÐÞðþ"):
        return character
    if character.isspace():
        return " "
    greek = re.fullmatch(r"GREEK (SMALL|CAPITAL) LETTER (\w+)", unicodedata.name(character, ""))
    if greek and "\u0391" <= character <= "\u03c9":
        name = greek[2].lower() if greek[1] == "SMALL" else greek[2].capitalize()
        return _LIKE_LATIN.get(name, f"$\\{name}$")
    base, *accents = list(unicodedata.normalize("NFKD", character))
    if base.isascii() and base.isalnum():
        if len(accents) == 1 and accents[0] in _ACCENTS:
            return f"\\{_ACCENTS[accents[0]]}{{{base}}}"
        if not accents and unicodedata.decomposition(character).startswith(("<super>", "<sub>")):
            return f"${'^' if 'super' in unicodedata.decomposition(character) else '_'}{{{base}}}$"
    return f"(U+{ord(character):04X})"


def create_document(summary: pd.DataFrame) -> str:
    """Return a whole document with the summary. The first rank group is bold."""
    table = create_summary_table(summary, intervals=False)
    header = rf"\toprule {' & '.join(map(escape_text, ['problem', *table.header]))} \\"
    lines = [
        r"\documentclass{article}",
        r"\usepackage[landscape,margin=15mm]{geometry}",
        r"\usepackage{booktabs,longtable}",
        r"\setcounter{LTchunksize}{1000}",
        r"\begin{document}",
        rf"\footnotesize\setlength{{\tabcolsep}}{{4pt}}\begin{{longtable}}{{ll{'r' * (len(table.header) - 1)}}}",
        # The first header is an ordinary row, so that it lines up after one run of LaTeX.
        rf"\endfirsthead {header} \endhead {header}",
    ]
    for problem, rows in table.problems.items():
        lines.append(r"\midrule")
        for i, row in enumerate(rows):
            cells = [
                rf"\textbf{{{escape_text(cell)}}}" if row.best and cell else escape_text(cell) for cell in row.cells
            ]
            lines.append(" & ".join(["" if i else escape_text(problem), *cells]) + r" \\")
    return "\n".join([*lines, r"\bottomrule", r"\end{longtable}", r"\end{document}", ""])


def create_matrix(summary: pd.DataFrame, overall: pd.DataFrame, column: str) -> str:
    """Return a bare tabular of problems by entries, which needs no package. Each row's lowest `column` is bold."""
    names = get_labels(summary)
    lines = [
        f"% The {column} of each entry. The marks say better, no different or worse than the baseline.",
        rf"\begin{{tabular}}{{l{'r' * len(names)}}}",
        r"\hline",
        _format_row(["Problem", *map(escape_text, names.values())]),
        r"\hline",
    ]
    for problem, problem_rows in summary.groupby("problem", sort=False):
        digits = choose_digits(problem_rows, column)
        lowest = max(problem_rows[column].min(), -math.inf if column == "ert" else problem_rows["floor"].min())
        cells = {
            (row.algorithm, row.method): _format_cell(row, column, lowest, digits) for row in problem_rows.itertuples()
        }
        lines.append(_format_row([escape_text(problem), *(cells.get(entry, "") for entry in names)]))
    by_entry = {(row.algorithm, row.method): row for row in overall.itertuples()}
    rows = [by_entry[entry] for entry in names]
    footer = {
        rf"$+$/$\approx$/$-$ against {escape_text(get_baseline_name(summary))}": [
            "" if pd.isna(row.better) else f"{row.better}/{row.equal}/{row.worse}" for row in rows
        ],
        "Gain": [_format_number(row.gain) for row in rows],
        "Speed-up": [_format_number(row.speed_up) for row in rows],
        "ECDF area": [_format_number(getattr(row, "ecdf_area", math.nan)) for row in rows],
        "Mean rank": [_format_number(row.mean_rank) for row in rows],
    }
    lines += [r"\hline", *(_format_row([row_name, *cells]) for row_name, cells in footer.items() if any(cells))]
    return "\n".join([*lines, r"\hline", r"\end{tabular}", ""])


def _format_row(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"


def _format_number(value: float, digits: int = 3) -> str:
    return format_number(value, digits).replace("inf", r"$\infty$").replace("-", "$-$")


def _format_cell(row: SummaryRow, column: str, lowest: float, digits: int) -> str:
    value = getattr(row, column)
    text = _format_number(value, digits)
    text = rf"\textbf{{{text}}}" if value <= lowest < math.inf else text
    if column == "mean" and pd.notna(row.std):
        text += rf" $\pm$ {_format_number(row.std)}"
    return text + (f"~{_MARKS[get_significance(row)]}" if pd.notna(row.p) else "")
