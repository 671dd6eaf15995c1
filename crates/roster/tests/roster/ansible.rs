use brine_roster::{Key, Password, Target};
use brine_value::map;

use crate::Site;

fn inventory(text: &str) -> Site {
    Site::new("roster: ansible").with("roster", text)
}

#[test]
fn the_two_examples_agree() {
    let [ini, yaml] = ["ini", "yml"]
        .map(|form| Site::new(&format!("{{roster: ansible, roster_file: EXAMPLES/ansible/inventory.{form}}}")));
    assert_eq!(
        ini.logins(),
        ["db1=192.0.2.21:2222", "web1.example.org=deploy@web1.example.org", "web2.example.org=deploy@web2.example.org"]
    );
    assert_eq!(ini.hosts(), yaml.hosts());
    assert_eq!(ini.hosts()[0].key, Some(Key::File("/etc/salt/keys/deploy".into())));
    assert_eq!(ini.hosts()[0].minion_opts, Some(map! { "log_level" => "info" }));
    for site in [ini, yaml] {
        assert_eq!(site.ids(Target::Nodegroup("db".into())), ["db1"]);
        assert_eq!(site.ids(Target::Nodegroup("shop".into())).len(), 3);
    }
}

#[test]
fn variables_are_layered_as_in_ansible() {
    let site = inventory(
        "[z]\nh own=host\n[b]\nh\n[a]\nh\n[p]\nh\n[top:children]\na\n
         [all:vars]\nall=all\ntop=all\n[top:vars]\ntop=top\ndeep=top\n[a:vars]\ndeep=a\nown=a\nfiled=a\n
         [b:vars]\nname=b\ndeep=b\n[z:vars]\nname=z\nrank=z\n[p:vars]\nansible_group_priority=5\nrank=p",
    )
    .with("group_vars/all/main.yml", "filed: all\nown: all")
    .with("host_vars/h.yaml", "last: file");
    let wanted = map! {
        "all" => "all", "top" => "top", "deep" => "a", "name" => "z", "rank" => "p", "filed" => "all",
        "own" => "host", "last" => "file",
    };
    assert_eq!(site.hosts()[0].minion_opts, Some(wanted));
}

#[test]
fn names_have_ranges_and_ports() {
    let site = inventory("; note\nn[08:12:2]:22\n[g] # note\n[a:b]x\n::1\n[::2]:23\n");
    assert_eq!(site.logins(), ["::1=::1", "::2=::2:23", "ax=ax", "bx=bx", "n08=n08:22", "n10=n10:22", "n12=n12:22"]);
    assert_eq!(site.ids(Target::Nodegroup("ungrouped".into())), ["n08", "n10", "n12"]);
}

#[test]
fn passwords_stay_as_typed_and_out_of_the_options() {
    let forms = [
        "007 ansible_ssh_pass=0123 ansible_become_password=x n=1 s='a b'",
        "all:\n  hosts:\n    007: {ansible_password: 0123, ansible_become_password: x, n: 1, s: a b}",
    ];
    for form in forms {
        let host = inventory(form).hosts().remove(0);
        assert_eq!((host.id.as_str(), host.passwd), ("007", Some(Password::new("0123"))));
        assert_eq!(host.minion_opts, Some(map! { "n" => 1, "s" => "a b" }));
    }
}

#[test]
fn a_comment_ends_any_value_but_a_password() {
    let host = inventory("a\n[all:vars]\nansible_port=2 # ours\nansible_password=p #1").hosts().remove(0);
    assert_eq!((host.port, host.passwd), (Some(2), Some(Password::new("p #1"))));
}

#[test]
fn a_program_is_asked_for_its_list() {
    let site = Site::new("roster: ansible").with_program(
        r#"[ "$1" = --list ] && echo '{"web": ["a"], "_meta": {"hostvars": {"b": {"ansible_port": 2}}},
            "shop": {"hosts": ["b"], "children": ["web"], "vars": {"ansible_user": "u"}}}'"#,
    );
    assert_eq!(site.logins(), ["a=u@a", "b=u@b:2"]);
}

#[test]
fn a_bad_inventory_is_explained_with_its_line() {
    let cases = [
        ("[web\na", "roster:1: the heading lacks its ']'"),
        ("[web:var]", "roster:1: expected [group], [group:vars] or [group:children]"),
        ("[web]\na port", "roster:2: expected a variable as name=value"),
        ("a x='", "roster:1: a quote is not closed"),
        ("a[3:1]", "roster:1: '[3:1]' is not a range"),
        ("a[0:999][0:999]", "roster:1: 'a[0:999][0:999]' stands for more than"),
        ("[a:children]\na", "roster:2: the group 'a' is among its own children"),
        ("a\n[all:vars]\nansible_user={{ me }}", "roster:3: user of 'a': brine cannot render Ansible's templates"),
        ("web:\n  host:\n    a:", "roster:2: the group 'web' may have hosts, vars and children; found 'host'"),
        ("plugin: aws_ec2", "roster:1: brine cannot run Ansible's inventory plugins"),
    ];
    for (text, wanted) in cases {
        let error = inventory(text).error();
        assert!(error.starts_with(wanted), "{text:?} gave: {error}");
    }
}
