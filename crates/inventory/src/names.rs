//! Module names that survive a release: paths without the versions and hashes that packaging adds.

use std::sync::LazyLock;

use memchr::memmem;
use regex_lite::Regex;
use wildmatch::WildMatch;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("our own patterns are valid")
}

/// `lib/libk-df8ff6b8.so.1.2.0` is `lib/libk`. Any other file only loses its extension.
pub fn module(path: &str) -> String {
    static LIBRARY: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(-[0-9a-f]{8})*(\.(cpython-[\w-]+|abi3))?\.so(\.\d+)*(\.\d[\w.-]*)?$")
    });
    let (folder, file) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
    let library = file.contains(".so").then(|| LIBRARY.find(file)).flatten();
    let end = library.map(|suffix| suffix.start()).or(file.rfind('.')).filter(|&end| end > 0);
    format!("{folder}{}", &file[..end.unwrap_or(file.len())])
}

/// What tells a file from another that has its module's name: `so` for `libk.so.1`.
pub fn extension(path: &str) -> &str {
    match &path[module(path).len()..] {
        ending if ending.ends_with(".so") || ending.contains(".so.") => "so",
        "" => "bin",
        ending => &ending[1..],
    }
}

pub const ASSEMBLY: [&str; 4] = ["s", "S", "asm", "amdgcn"];
const COMPRESSED: [&str; 5] = ["gz", "zst", "xz", "bz2", "lzma"];
const COMPRESSED_TARS: [&str; 5] = ["tgz", "txz", "tbz2", "tzst", "tlz"];
const ARCHIVES: [&str; 9] = ["tar", "zip", "whl", "deb", "conda", "a", "jar", "egg", "rpm"];

/// The name that a file's module would have, or for an archive, that its members' would start with.
pub fn module_or_folder(path: &str) -> String {
    let path = unpacked(path);
    match ARCHIVES.contains(&extension(&path)) {
        true => in_archive(&path, "").trim_end_matches('/').to_owned(),
        false => module(&path),
    }
}

/// Whether a file that we make nothing of looks like code or an archive, and so is likely to be a damaged one.
pub fn promises_code(extension: &str, bytes: &[u8]) -> bool {
    let has = |word: &str| memmem::find(bytes, word.as_bytes()).is_some();
    match extension {
        _ if formats::lacks_only_its_first_byte(bytes) => true,
        "mir" | "hsaco" | "hipfb" | "kdb" | "aks2" => true,
        _ if ASSEMBLY.contains(&extension) => has(".amdhsa_kernel"),
        "ll" | "llir" => has("amdgpu_kernel"),
        // These are also linker scripts, and files of other tools.
        "a" | "co" => bytes.is_empty() || has("amdhsa"),
        _ => [&ARCHIVES[..], &COMPRESSED, &COMPRESSED_TARS].concat().contains(&extension),
    }
}

/// What ordinary build trees and Python's environments have links to.
pub fn is_source_or_interpreter(file_name: &str) -> bool {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        let sources = r".*\.(c|cc|cpp|cxx|cu|cuh|hip|cl|h|hh|hpp|py|sh|cmake|md|rst|toml|ya?ml)";
        let others = r"README|LICENSE|Makefile|CMakeLists\.txt|compile_commands\.json|python[\d.]*";
        pattern(&format!("^({sources}|{others})$"))
    });
    NAME.is_match(file_name)
}

/// `kernels-1.2.0-py3-none-any` and `kernels_5.3+dfsg-2_amd64` are `kernels`.
fn without_version(name: &str) -> &str {
    static VERSION: LazyLock<Regex> = LazyLock::new(|| pattern(r"[-_]v?(\d+\.\d|\d{8})"));
    &name[..VERSION.find(name).map_or(name.len(), |version| version.start())]
}

/// The path of a member of the archive at `archive`.
pub fn in_archive(archive: &str, member: &str) -> String {
    let (folder, file) = archive.split_at(archive.rfind('/').map_or(0, |slash| slash + 1));
    let stem = without_version(file.rsplit_once('.').map_or(file, |(stem, _)| stem));
    // The tarball inside a Debian or conda package is only its wrapping.
    let is_wrapping = !folder.is_empty()
        && file.ends_with(".tar")
        && (stem == "data" || stem.starts_with("pkg-"));
    let mut parts = Vec::from_iter(member.split('/'));
    let last = parts.len() - 1;
    for part in &mut parts[..last] {
        *part = without_version(part);
    }
    let stem = if is_wrapping { String::new() } else { format!("{stem}/") };
    format!("{folder}{stem}{}", parts.join("/"))
}

/// The path of what a compressed file holds.
pub fn unpacked(path: &str) -> String {
    match path.rsplit_once('.') {
        Some((stem, ending)) if COMPRESSED.contains(&ending) => stem.to_owned(),
        Some((stem, ending)) if COMPRESSED_TARS.contains(&ending) => format!("{stem}.tar"),
        _ => path.to_owned(),
    }
}

/// The patterns of `--exclude` and of the policy, each as it was written.
pub struct Exclusions(Vec<(String, WildMatch)>);

impl Exclusions {
    pub fn new(patterns: &[String]) -> Self {
        Self(patterns.iter().map(|it| (it.clone(), WildMatch::new(it.trim_matches('/')))).collect())
    }

    pub fn matching(&self, path: &str) -> Option<&str> {
        self.0.iter().find(|(_, pattern)| is_excluded(pattern, path)).map(|(text, _)| &**text)
    }
}

/// A pattern leaves out a path if it matches any run of its parts, so `tests` and `*.debug` work at any depth.
fn is_excluded(pattern: &WildMatch, path: &str) -> bool {
    let slashes = || path.match_indices('/').map(|(at, _)| at);
    let mut starts = [0].into_iter().chain(slashes().map(|at| at + 1));
    starts.any(|start| {
        slashes().chain([path.len()]).any(|end| start < end && pattern.matches(&path[start..end]))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_library_keeps_its_name_through_releases() {
        for path in [
            "libk.so",
            "libk.so.1.2.0",
            "libk-df8ff6b8.so",
            "libk-6f89b47e.so.0.0.1",
            "libk.cpython-312-x86_64-linux-gnu.so",
        ] {
            assert_eq!(module(&format!("a.so.d/{path}")), "a.so.d/libk");
        }
        assert_eq!(
            ["k.sort.hsaco", "k.hip.o", "v1.2/a"].map(module),
            ["k.sort", "k.hip", "v1.2/a"]
        );
    }

    #[test]
    fn packages_lose_their_versions_and_their_wrapping() {
        let inside = |archive: &str, members: &[&str]| {
            module(
                &members
                    .iter()
                    .fold(archive.to_owned(), |path, member| in_archive(&unpacked(&path), member)),
            )
        };
        assert_eq!(inside("dist/k-1.2.0-py3-none-any.whl", &["k/libk.so"]), "dist/k/k/libk");
        assert_eq!(inside("k-v2.0.tgz", &["k-v2.0/lib/libk.a", "fft.o"]), "k/k/lib/libk/fft");
        assert_eq!(
            inside("libk0_5.3.0+dfsg-2_amd64.deb", &["data.tar.xz", "usr/libk.so.0.1"]),
            "libk0/usr/libk"
        );
        assert_eq!(
            inside("k-1.0-h1_0.conda", &["pkg-k-1.0-h1_0.tar.zst", "lib/libk.so"]),
            "k/lib/libk"
        );
    }

    #[test]
    fn a_pattern_excludes_at_any_depth() {
        let excludes = |pattern| is_excluded(&WildMatch::new(pattern), "build/tests/big/k.o");
        assert_eq!(
            ["tests", "tests/big", "*.o", "build/*", "test", "big/tests"].map(excludes),
            [true, true, true, true, false, false]
        );
    }
}
