//! Finds the name that a user meant.

/// A name that is shorter than this is one letter from too many other words, as `uid` is from `gid`.
const SHORTEST_WITH_LETTER_SLIPS: usize = 4;

/// Returns the candidate that `typed` is one slip from. Whoever finds a slip refuses to go on.
///
/// Case, and `-` for `_`, do not count. Beyond that, a slip is two neighbours swapped, or one letter added, dropped or
/// replaced. A name that is itself a candidate is no slip, so the caller lists every name that is valid in Salt.
pub fn slip<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let fold = |name: &str| name.trim().to_lowercase().replace('-', "_");
    let (folded, mut best) = (fold(typed), None);
    for candidate in candidates {
        if candidate == typed {
            return None;
        }
        if candidate.len().abs_diff(folded.len()) > 1 {
            continue;
        }
        let other = fold(candidate);
        let is_swap = || strsim::levenshtein(&folded, &other) == 2;
        let rank = match strsim::osa_distance(&folded, &other) {
            0 => 0,
            1 if is_swap() => 1,
            1 if folded.len().max(other.len()) >= SHORTEST_WITH_LETTER_SLIPS => {
                // `content` is more likely `contents` than `context`.
                if folded.len() == other.len() { 3 } else { 2 }
            }
            _ => continue,
        };
        if best.is_none_or(|(best, _)| rank < best) {
            best = Some((rank, candidate));
        }
    }
    best.map(|(_, candidate)| candidate)
}

/// Like [`slip`], for the names that users give to hosts and states. `web3` is no slip of `web1`: it is another host.
pub fn slip_of_id<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let has_same_digits = |name: &&str| name.matches(char::is_numeric).eq(typed.matches(char::is_numeric));
    slip(typed, candidates.into_iter().filter(has_same_digits))
}

/// Returns the candidate that `typed` most likely misspells. It is looser than [`slip`], and serves only for hints.
pub fn nearest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let tolerance = (typed.chars().count() / 3).clamp(1, 3);
    let typed_lower = typed.to_lowercase();
    candidates
        .into_iter()
        .filter(|candidate| *candidate != typed && candidate.len().abs_diff(typed.len()) <= 4 * tolerance)
        .map(|candidate| (strsim::osa_distance(&typed_lower, &candidate.to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= tolerance)
        .min()
        .map(|(_, candidate)| candidate)
}

/// `; did you mean 'x'?` to end a message with, or nothing when no candidate is near.
pub fn did_you_mean<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    nearest(typed, candidates).map(|name| format!("; did you mean '{name}'?")).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slip_is_case_a_swap_or_one_letter() {
        let names = ["test", "name", "names", "cwd", "uid", "sudo_user", "unless", "mode"];
        let slips = [
            ("Test", "test"),
            ("TSET", "test"),
            ("tst", "test"),
            ("testt", "test"),
            ("tesr", "test"),
            ("test ", "test"),
            ("cdw", "cwd"),
            ("sudo-usr", "sudo_user"),
            ("unles", "unless"),
            ("mdoe", "mode"),
            ("namse", "names"),
        ];
        for (typed, meant) in slips {
            assert_eq!(slip(typed, names), Some(meant), "{typed}");
        }
        for other in ["test", "name", "names", "gid", "cmd", "tsett_", "greeting", "sudo", "", "é"] {
            assert_eq!(slip(other, names), None, "{other}");
        }
    }

    #[test]
    fn every_single_edit_of_a_long_name_is_a_slip() {
        let name = "failhard";
        for at in 0..name.len() {
            let (before, after) = (&name[..at], &name[at + 1..]);
            let mut swapped = name.as_bytes().to_vec();
            swapped.swap(at, (at + 1).min(name.len() - 1));
            let edits = [format!("{before}{after}"), format!("{before}x{after}"), format!("{before}x{}", &name[at..])];
            for typed in edits.into_iter().chain(String::from_utf8(swapped)).filter(|typed| typed != name) {
                assert_eq!(slip(&typed, [name]), Some(name), "{typed}");
            }
        }
    }

    #[test]
    fn only_near_names_are_suggested() {
        let names = ["file.managed", "file.absent"];
        assert_eq!(did_you_mean("file.mangaed", names), "; did you mean 'file.managed'?");
        assert_eq!(did_you_mean("pkg.installed", names), "");
    }
}
