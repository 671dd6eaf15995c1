#![cfg(test)]

use brine_functions::target::{Subject, Target};
use brine_value::{Map, yaml};

fn map(text: &str) -> Map {
    yaml::load(text).unwrap().as_map().unwrap().clone()
}

fn parse(matcher: &str, expression: &str) -> brine_functions::Result<Target> {
    let opts = map(
        "nodegroups: {ids: [web1, db1], text: 'db1,web1', either: 'web* or db*', outer: 'N@either and G@os:Debian',
                      regex: 'web\\d', words: [db*, or, G@os:Deb*], a: N@b, b: N@a}",
    );
    Target::parse(matcher.parse()?, &expression.into(), &opts)
}

fn matches(matcher: &str, expression: &str) -> bool {
    let grains = map("{os: Debian, release: 12, roles: [app, {db: main}], ipv4: [10.1.2.3], ipv6: ['fe80::1']}");
    let pillar = map("{site: {url: 'http://a:80', tags: {blue: {shade: dark}}}, empty: {}, 'on': true}");
    parse(matcher, expression).unwrap().matches(Subject { id: "web1", grains: &grains, pillar: &pillar }).unwrap()
}

#[test]
fn each_matcher_tells_hits_from_misses() {
    let table: &[(&str, &[&str], &[&str])] = &[
        ("glob", &["web*", "w?b[12]"], &["web", "WEB1"]),
        ("pcre", &["web", r"(db|web)\d$"], &["eb1"]),
        ("list", &["web1", "a,web1,b"], &["web", "web*"]),
        (
            "grain",
            &["os:deb*", "release:12", "roles:app", "roles:db:main", "roles:db", "*:Debian"],
            &["OS:Debian", "no:*"],
        ),
        ("grain_pcre", &["os:(?:Red|Deb)", r"release:\d+"], &["os:ebian"]),
        ("pillar", &["site:url:http://a:80", "site:tags:blue", "site:*:dark", "site:*", "on:true"], &["empty:*"]),
        ("pillar_pcre", &["site:url:https?:"], &["site:url:ftp"]),
        ("pillar_exact", &["site:tags:blue:shade:Dark"], &["site:url:http*"]),
        ("ipcidr", &["10.1.2.3", "10.0.0.0/8", "10.1.0.0/255.255.0.0", "fe80::/64"], &["10.1.2.4", "::1"]),
        ("nodegroup", &["ids", "text", "either", "outer", "regex", "words"], &[]),
        ("data", &[], &["a:b"]),
        (
            "compound",
            &["web* or db* and no", "web* not db*", "not ( db* or G@os:Arch )", "I|@site|tags|blue and S@10.0.0.0/8"],
            &["( web* or db* ) and no", "N@either and no", "not L@web1,web2", "E@db or P@os:R"],
        ),
    ];
    for (matcher, hits, misses) in table {
        hits.iter().for_each(|hit| assert!(matches(matcher, hit), "{matcher} {hit} should match"));
        misses.iter().for_each(|miss| assert!(!matches(matcher, miss), "{matcher} {miss} should not match"));
    }
}

#[test]
fn a_target_says_what_it_needs() {
    let needs = |text| parse("compound", text).map(|target| (target.needs_grains(), target.needs_pillar())).unwrap();
    assert_eq!(needs("web* or N@ids"), (false, false));
    assert_eq!(needs("not N@outer"), (true, false));
    assert_eq!(needs("S@10.0.0.0/8 and J@a:b"), (true, true));
}

#[test]
fn a_negation_that_names_no_host_is_pointed_out() {
    let (grains, pillar) = (map("{role: [primary], os: Debian}"), map("{tier: gold}"));
    let hosts = ["web1", "db1"].map(|id| Subject { id, grains: &grains, pillar: &pillar });
    let review = |text| parse("compound", text).unwrap().review_negations(&hosts);
    for (text, meant) in [
        ("not bd1", "db1"),
        ("* and not L@web1,dbb1", "db1"),
        ("not G@rol:primary", "role:primary"),
        ("not ( web1 or G@role:primray )", "role:primary"),
    ] {
        assert!(review(text).unwrap_err().to_string().ends_with(&format!("did you mean '{meant}'?")), "{text}");
    }
    for text in ["not db2", "not mail*", "not E@x", "not G@os:Arch", "not I@tier:glod", "not S@10.0.0.0/8"] {
        assert_eq!(review(text).unwrap().len(), 1, "{text}");
    }
    assert_eq!(review("mail* or not db* or not not x or not G@os:deb*").unwrap(), [""; 0]);
    // Only this split finds a value, and what it leaves is no regular expression.
    assert!(parse("compound", "not P@os:(a:b").unwrap().matches(hosts[0]).is_err());
}

#[test]
fn a_malformed_target_is_refused_with_its_cause() {
    let deep = "( ".repeat(10_000);
    for (matcher, expression, cause) in [
        ("grian", "", "did you mean 'grain'?"),
        ("grain", "os", "expected a key and a value"),
        ("ipcidr", "10.1.2.3/8", "did you mean '10.0.0.0/8'?"),
        ("nodegroup", "eihter", "did you mean 'either'?"),
        ("nodegroup", "a", "cycle: a -> b -> a"),
        ("compound", "a b", "expected 'and' or 'or' before 'b'"),
        ("compound", "a and", "it ends where"),
        ("compound", "( a or b)", "not closed"),
        ("compound", "R@%cluster", "'R@' is not supported"),
        ("compound", "not P@os:(Debian", "'(Debian' is not a regular expression"),
        ("pillar_pcre", "site:url:[a", "not a regular expression"),
        ("compound", "not g@os:Debian", "a matcher is a capital letter"),
        ("compound", "not G@", "a matcher is a capital letter"),
        ("compound", "not (a or b)", "brackets need a space"),
        ("compound", "not ( a or b,c )", "starts with L@"),
        ("compound", "not web[12", "'[' is not closed"),
        ("compound", &deep, "levels deep"),
    ] {
        let message = parse(matcher, expression).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}
