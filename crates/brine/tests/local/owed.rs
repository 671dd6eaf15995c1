//! What a change has set off is remembered until it has succeeded.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use crate::Site;

/// Each reaction fails while the file `jammed` exists, and `gate` acts before them all.
const STATES: &str = "
@HERE@/conf: {file.managed: [contents: '{{ pillar.release }}']}
gate: {cmd.run: [name: '{{ pillar.get('gate', 'true') }}', failhard: true]}
{% for id, state, requisite in [('w', 'wait', 'watch'), ('o', 'run', 'onchanges'), ('l', 'wait', 'listen')] %}
{{ id }}:
  cmd.{{ state }}:
    - name: test ! -e jammed && printf {{ id }} >>paid {{ pillar.get('edit', '') }}
    - cwd: @HERE@
    - {{ requisite }}: [file: @HERE@/conf]
{% endfor %}
";

impl Site {
    /// Returns whether the run succeeded, and which reactions it carried out.
    fn release(&self, pillar: &str) -> (bool, String) {
        let (status, ..) = self.ssh(&["web", "state.apply", "s", &format!("pillar={{release: {pillar}}}")]);
        let paid = self.read("paid");
        fs::write(self.0.path().join("paid"), "").unwrap();
        (status == 0, paid)
    }

    fn jam(&self, is_jammed: bool) {
        let path = self.0.path().join("jammed");
        if is_jammed { fs::write(path, "") } else { fs::remove_file(path) }.unwrap();
    }

    fn debt_files(&self) -> Vec<PathBuf> {
        fs::read_dir(self.0.path().join("state/owed")).unwrap().map(|entry| entry.unwrap().path()).collect()
    }

    #[track_caller]
    fn pays_once(&self, pillar: &str) {
        assert_eq!(self.release(pillar), (true, "wol".into()));
        assert_eq!((self.release(pillar), self.debt_files().len()), ((true, String::new()), 0));
    }
}

#[test]
fn a_reaction_that_failed_is_owed_until_it_has_succeeded() {
    let site = Site::with(&[("states/s.sls", STATES), ("states/other.sls", "w: {cmd.wait: [name: 'false']}")]);
    site.pays_once("one");
    site.jam(true);
    assert_eq!([site.release("two"), site.release("two")], [(false, String::new()), (false, String::new())]);
    let [file] = &site.debt_files()[..] else { panic!("the debts are not in one file") };
    assert_eq!(fs::metadata(file).unwrap().permissions().mode() & 0o777, 0o600);
    site.jam(false);

    let (_, preview, _) = site.ssh(&["web", "state.apply", "s", "test=True", "pillar={release: two}"]);
    assert_eq!(preview.matches("An earlier run left this owing, after a change to file: ").count(), 3, "{preview}");
    assert_eq!(site.ssh(&["web", "state.apply", "other"]).0, 0, "a namesake in another file paid the debt");
    site.pays_once("two, edit: '&& true'");
}

#[test]
fn a_reaction_that_was_never_reached_is_owed() {
    let site = Site::with(&[("states/s.sls", STATES)]);
    // Listeners still react after a failhard.
    assert_eq!(site.release("one, gate: 'false'"), (false, "l".into()));
    assert_eq!(site.release("one"), (true, "wo".into()));
    assert_eq!(site.release("two, gate: kill -9 $PPID"), (false, String::new()));
    site.pays_once("two");
}

#[test]
fn stored_debts_survive_damage_and_a_newer_format_is_refused() {
    let site = Site::with(&[("states/s.sls", STATES)]);
    let owe = |release, edit: &dyn Fn(String) -> String| {
        site.jam(true);
        site.release(release);
        site.jam(false);
        let file = site.debt_files().remove(0);
        fs::write(&file, edit(fs::read_to_string(&file).unwrap())).unwrap();
    };
    owe("one", &|text| text + "\n{\"debt\":[0,nu");
    site.pays_once("one");
    // A payment that a reboot cut off may have been that reboot.
    owe("two", &|text| text.replace("\"paying_in\":null", "\"paying_in\":\"an earlier boot\""));
    assert_eq!(site.release("two"), (true, String::new()));
    owe("three", &|text| text.replace("\"format\":1", "\"format\":2"));
    site.refuses(&["web", "state.apply", "s", "pillar={release: four}"], "a newer brine wrote there");
    assert_eq!(site.read("conf"), "three\n");
}

#[test]
fn an_orchestration_owes_a_step_only_for_the_same_hosts() {
    let steps = "
install: {salt.state: [tgt: {{ pillar.tgt }}, sls: s]}
restart:
  salt.function:
    - {name: cmd.run}
    - tgt: {{ pillar.tgt }}
    - arg: ['cd @HERE@; test ! -e jammed && printf {{ pillar.tgt }} >>paid']
    - onchanges: [install]
";
    let site = Site::with(&[("states/o.sls", steps), ("states/s.sls", "@HERE@/conf: {file.managed: [contents: a]}")]);
    site.jam(true);
    assert!(!site.orchestrate(&["o", "pillar={tgt: web}"]).0);
    site.jam(false);
    for (target, paid) in [("db", ""), ("web", "web"), ("web", "web")] {
        let (succeeded, shown) = site.orchestrate(&["o", &format!("pillar={{tgt: {target}}}")]);
        assert_eq!((succeeded, site.read("paid")), (true, paid.into()), "{shown}");
    }
}
