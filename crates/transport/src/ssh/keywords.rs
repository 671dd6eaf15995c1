//! Sorts the keywords of ssh_config(5) that the built-in client does not act on.

/// Says what becomes of a keyword.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Handling {
    /// It changes nothing about which host is trusted, who logs in, or what runs.
    NoBearing,
    /// It needs the system's `ssh` if it is given for the job. In ssh_config it is there for interactive logins, or
    /// `ssh -G` has already acted on it.
    SystemIfGiven,
    /// It needs the system's `ssh`. So does every keyword that is not known here.
    System,
}

const NO_BEARING: &[&str] = &[
    "addkeystoagent",
    "enableescapecommandline",
    "escapechar",
    "fingerprinthash",
    "forwardx11",
    "forwardx11timeout",
    "forwardx11trusted",
    "ignoreunknown",
    "ipqos",
    "logverbose",
    "obscurekeystroketiming",
    "syslogfacility",
    "tag",
    "tcpkeepalive",
    "updatehostkeys",
    "versionaddendum",
    "visualhostkey",
    "warnweakcrypto",
    "xauthlocation",
    "compression",
    // These tune a feature that another keyword turns on.
    "canonicaldomains",
    "canonicalizefallbacklocal",
    "canonicalizemaxdots",
    "canonicalizepermittedcnames",
    "enablesshkeysign",
    "gatewayports",
    "gssapiclientidentity",
    "gssapikexalgorithms",
    "gssapirenewalforcesrekey",
    "gssapiserveridentity",
    "gssapitrustdns",
    "hostbasedacceptedalgorithms",
    "localcommand",
    "permitremoteopen",
    "securitykeyprovider",
    "streamlocalbindmask",
    "streamlocalbindunlink",
    "tunneldevice",
];

/// These have no bearing either, and the system's `ssh` is not given them: they say how to run a session, which is for
/// brine to decide, or not every `ssh` knows them.
const WITHHELD: &[&str] = &[
    "batchmode",
    "channeltimeout",
    "controlmaster",
    "controlpath",
    "controlpersist",
    "forkafterauthentication",
    "loglevel",
    "numberofpasswordprompts",
    "remotecommand",
    "requesttty",
    "sessiontype",
    "stdinnull",
    // These are obsolete, or Apple's.
    "cipher",
    "compressionlevel",
    "fallbacktorsh",
    "keepalive",
    "protocol",
    "rhostsauthentication",
    "rhostsrsaauthentication",
    "rsaauthentication",
    "useblacklistedkeys",
    "usekeychain",
    "useprivilegedport",
    "useroaming",
    "usersh",
];

const SYSTEM_IF_GIVEN: &[&str] =
    &["canonicalizehostname", "dynamicforward", "localforward", "permitlocalcommand", "tunnel"];

/// These need the system's `ssh` unless they are turned off.
const FEATURES: &[&str] = &[
    "checkhostip",
    "gssapikeyexchange",
    "hostbasedauthentication",
    "knownhostscommand",
    "nohostauthenticationforlocalhost",
    "pkcs11provider",
    "proxyusefdpass",
    "revokedhostkeys",
    "verifyhostkeydns",
];

/// `key` and `value` are in lower case.
pub(super) fn handling(key: &str, value: &str) -> Handling {
    let is_off =
        matches!(value, "no" | "false" | "none") && (FEATURES.contains(&key) || SYSTEM_IF_GIVEN.contains(&key));
    if is_off || NO_BEARING.contains(&key) || is_withheld(key) {
        Handling::NoBearing
    } else if SYSTEM_IF_GIVEN.contains(&key) {
        Handling::SystemIfGiven
    } else {
        Handling::System
    }
}

pub(super) fn is_withheld(key: &str) -> bool {
    WITHHELD.contains(&key)
}

/// Returns the name under which `ssh -G` prints a keyword.
pub(super) fn current_name(key: &str) -> &str {
    match key {
        "challengeresponseauthentication" | "skeyauthentication" | "tisauthentication" => {
            "kbdinteractiveauthentication"
        }
        "dsaauthentication" => "pubkeyauthentication",
        "hostbasedkeytypes" => "hostbasedacceptedalgorithms",
        "identityfile2" => "identityfile",
        "protocolkeepalives" => "serveraliveinterval",
        "pubkeyacceptedkeytypes" => "pubkeyacceptedalgorithms",
        "rsaminsize" => "requiredrsasize",
        "setuptimeout" => "connecttimeout",
        "smartcarddevice" => "pkcs11provider",
        current => current,
    }
}
