//! A site's own Python on the master, which needs no Salt.

use std::fs;

use crate::{MASTER, Site};

const CONFIG: &str = "
ext_pillar: [cmdb: {suffix: '!'}]
master_tops: {roles: true}
master_job_cache: ledger
runner_dirs: [extra]
vault: {driver: safe, prefix: 'kept-'}
";
const PILLAR: &str = "#!py
def run():
    return {'secret': __salt__['sdb.get']('sdb://vault/key'), 'twice': __salt__['own.twice'](21)}
";
const STATES: &str = "#!py
def run():
    contents = [__sls__, __pillar__['secret'], __pillar__['twice'], pillar['cmdb'], __salt__['cmd.run']('echo a | cat')]
    template = [{'source': 'salt://page.py'}, {'template': 'py'}, {'context': {'words': contents}}]
    return {'include': ['shouted'], '@HERE@/page': {'file.managed': template}}
";
const RUNNER: &str = "
def greet(whom):
    return [whom, __salt__['test.arg']('x')['args'], __opts__['id'] != '']

def fail():
    __context__['retcode'] = 1
";
const RETURNER: &str = "
def returner(ret):
    with open('@HERE@/ledger', 'a') as ledger:
        print(ret['id'], ret['fun'], ret['success'], file=ledger)
";

fn site() -> Site {
    Site::with(&[
        ("master", &format!("{MASTER}{CONFIG}")),
        ("pillar/top.sls", "base: {'*': [p]}"),
        ("pillar/p.sls", PILLAR),
        ("states/made.sls", STATES),
        ("states/page.py", "def run(): return ' '.join(map(str, context['words']))"),
        ("states/shouted.sls", "#!jinja|shout loudly\n{{ grains.role }}"),
        ("states/broken.sls", "#!py\ndef run():\n    return {}['absent']\n"),
        ("states/own.sls", "a: own.noted"),
        ("states/_modules/own.py", "def twice(number): return number * 2"),
        ("states/_states/own.py", "def noted(name): return dict(name=name, result=True, changes={}, comment='noted')"),
        ("states/_sdb/safe.py", "def get(key, profile): return profile['prefix'] + key"),
        ("states/_pillar/cmdb.py", "def ext_pillar(id, pillar, suffix): return {'cmdb': id + suffix}"),
        (
            "states/_tops/roles.py",
            "def top(opts, grains): return {'base': ['made'] if grains['role'] == 'web' else []}",
        ),
        (
            "states/_roster/cloud.py",
            "def targets(tgt, kind): return {kind: {'transport': 'local', 'thin_dir': 'thin'}}",
        ),
        ("states/_returners/ledger.py", RETURNER),
        (
            "states/_renderers/shout.py",
            "def render(text, saltenv, sls, argline, **_):\n return {text.read().split()[-1].upper() + argline: 'test.nop'}",
        ),
        ("extra/hello.py", RUNNER),
    ])
}

fn output(site: &Site, words: &[&str]) -> (bool, String) {
    let output = site.brine(words).output().unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn each_kind_of_module_plays_its_part() {
    let site = site();
    let read = |name| fs::read_to_string(site.0.path().join(name)).unwrap();
    let (status, stdout, stderr) = site.ssh(&["web", "state.apply"]);
    assert!(status == 0 && stdout.contains("WEBloudly"), "{stdout}{stderr}");
    assert_eq!(read("page"), "made kept-key 42 web! a");
    assert_eq!(read("ledger"), "web state.apply True\n");
    site.refuses(&["web", "state.apply", "broken"], "broken.sls\", line 3");

    site.returns(&["--roster=cloud", "any", "test.ping"], "{glob: true}");
    site.refuses(&["--roster=absent", "any", "test.ping"], "'absent'");
    fs::write(
        site.0.path().join("made"),
        "#!py\ndef run(): return {'a' * 2: {'transport': 'local', 'thin_dir': 'thin'}}",
    )
    .unwrap();
    site.returns(&["--roster-file=made", "*", "test.ping"], "{aa: true}");

    let (passed, said) = output(&site, &["run", "--out=json", "hello.greet", "you"]);
    assert!(passed && said.split_whitespace().collect::<String>() == r#"["you",["x"],true]"#, "{said}");
    assert!(!output(&site, &["run", "hello.fail"]).0);
    let (passed, said) = output(&site, &["run", "state.orchestrate", "own"]);
    assert!(passed && said.contains("Runtime: Python"), "{said}");
}

#[test]
fn text_from_a_caller_never_runs_as_python_on_the_master() {
    let site = site();
    let program = format!("string=def run(): open('{}', 'w')", site.0.path().join("ran").display());
    site.refuses(&["web", "slsutil.renderer", &program, "default_renderer=py"], "only a file of the tree");
    site.refuses(&["web", "slsutil.renderer", "salt://page.py", "default_renderer=py"], "only a file of the tree");
    assert!(!site.0.path().join("ran").exists());
}

#[test]
fn a_check_lists_python_and_runs_it_only_when_asked() {
    let site = Site::with(&[
        ("states/top.sls", "base: {'*': [own, made]}"),
        ("states/own.sls", "a: own.noted"),
        ("states/made.sls", "#!py\nopen('@HERE@/ran', 'w')\ndef run(): return {'b': 'test.nop'}"),
        ("states/_states/own.py", "open('@HERE@/loaded', 'w')\ndef noted(name): pass"),
    ]);
    let exists = |name| site.0.path().join(name).exists();
    let (passed, said) = output(&site, &["check"]);
    assert!(
        passed && said.contains("own.sls:1: note: the state 'own.noted' runs in Python, and needs python3"),
        "{said}"
    );
    assert!(said.contains("made.sls:1: not judged") && !exists("ran"), "{said}");
    let (passed, said) = output(&site, &["check", "--strict", "--run-python"]);
    assert!(passed && exists("ran") && !exists("loaded"), "{said}");
}
