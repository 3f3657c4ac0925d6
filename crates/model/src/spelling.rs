//! Demangled names in a form that demanglers agree on. GNU's, LLVM's and ours differ in spaces, commas around empty
//! packs, literals, lambdas, and the signatures of the functions that enclose a local type.

/// Without anything in parentheses: parameters, casts and anonymous namespaces.
pub fn name_key(name: &str) -> String {
    key(name, false)
}

/// With the parameters, which tell overloads apart.
pub fn signature_key(name: &str) -> String {
    key(name, true)
}

/// The name's words and the marks that bear on a type. First come the numbers of its lambdas, which GNU writes after
/// their parameters, as `{lambda(int)#2}`, and LLVM before them, as `'lambda0'(int)`.
fn key(name: &str, with_parentheses: bool) -> String {
    let is_in_word = |c: char| c.is_alphanumeric() || matches!(c, '_' | '$');
    let mut key = String::new();
    let mut lambdas = String::new();
    let mut depth = 0_usize;
    let mut previous_mark = "";
    let mut rest = name;
    for piece in name.split_inclusive(|c| !is_in_word(c)) {
        rest = &rest[piece.len()..];
        let (mut word, mark) = piece.split_at(piece.trim_end_matches(|c| !is_in_word(c)).len());
        if with_parentheses || depth == 0 {
            if previous_mark == "#" {
                lambdas += &format!("#{word}");
                word = "";
            } else if previous_mark == "'" && mark == "'" {
                let kind = word.trim_end_matches(|c: char| c.is_ascii_digit());
                let number = word[kind.len()..].parse().map_or(1, |n: u32| u64::from(n) + 2);
                lambdas += &format!("#{number}");
                word = kind;
            } else if word.starts_with(|c: char| c.is_ascii_digit()) {
                word = word.trim_end_matches(['u', 'l']);
            }
            let is_qualifier = word == "const" && mark == ":" && rest.starts_with(':');
            let is_filler = word == "void" || (word == "type" && mark == "#");
            if !word.is_empty() && !is_qualifier && !is_filler {
                key.extend([" ", word]);
            }
            if matches!(mark, "<" | ">" | "*" | "&" | "-") {
                key.extend([" ", mark]);
            }
        }
        depth = (depth + usize::from(mark == "(")).saturating_sub(usize::from(mark == ")"));
        previous_mark = mark;
    }
    if lambdas.is_empty() { key } else { format!("{lambdas}{key}") }
}

/// `run`, from the key of `blas::scan<4>::run<float>`.
pub fn identifier(key: &str) -> &str {
    let mut depth = 0;
    let is_outermost = |word: &&str| {
        depth += i32::from(*word == ">") - i32::from(*word == "<");
        depth == 0 && *word != "<"
    };
    key.rsplit(' ').find(is_outermost).unwrap_or(key)
}
