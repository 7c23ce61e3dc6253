//! The fields of RegisterTaskDefinition, and their types.
//!
//! CloudFormation and YAML give numbers and booleans as text, and ECS takes only the true type.

use Kind::{Any, Arguments, Boolean, Choice, List, Map, Object, OpenChoice, Pairs, Text, Whole};

pub enum Kind {
    Text,
    Whole,
    Boolean,
    Choice(&'static [&'static str]),
    /// ECS adds values here over time, so an unknown one is accepted. The known ones serve to
    /// correct letter case and to catch typos.
    OpenChoice(&'static [&'static str]),
    Arguments,
    /// A map of text to text.
    Map,
    /// A list of names and values. This is the field that holds the name.
    Pairs(&'static str),
    List(&'static Kind),
    /// Its fields, and the names of those that are required.
    Object(&'static [Field], &'static [&'static str]),
    /// Passed on as it is.
    Any,
}

pub type Field = (&'static str, Kind);

pub const TASK: Kind = Object(TASK_FIELDS, &["family", "containerDefinitions"]);

pub const TASK_FIELDS: &[Field] = &[
    ("containerDefinitions", List(&Object(CONTAINER_FIELDS, &["name"]))),
    ("cpu", Text),
    ("enableFaultInjection", Boolean),
    ("ephemeralStorage", Object(&[("sizeInGiB", Whole)], &["sizeInGiB"])),
    ("executionRoleArn", Text),
    ("family", Text),
    ("inferenceAccelerators", List(&Object(&[("deviceName", Text), ("deviceType", Text)], &[]))),
    ("ipcMode", Choice(&["host", "task", "none"])),
    ("memory", Text),
    ("networkMode", Choice(&["awsvpc", "bridge", "host", "none"])),
    ("pidMode", Choice(&["host", "task"])),
    ("placementConstraints", List(&CONSTRAINT)),
    ("proxyConfiguration", PROXY),
    (
        "requiresCompatibilities",
        List(&OpenChoice(&["EC2", "EXTERNAL", "FARGATE", "MANAGED_INSTANCES"])),
    ),
    ("runtimePlatform", PLATFORM),
    ("tags", Pairs("key")),
    ("taskRoleArn", Text),
    ("trustedExecutionConfiguration", Any),
    ("volumes", List(&VOLUME)),
];

pub const CONTAINER_FIELDS: &[Field] = &[
    ("command", Arguments),
    ("cpu", Whole),
    ("credentialSpecs", List(&Text)),
    ("dependsOn", List(&DEPENDENCY)),
    ("disableNetworking", Boolean),
    ("dnsSearchDomains", List(&Text)),
    ("dnsServers", List(&Text)),
    ("dockerLabels", Map),
    ("dockerSecurityOptions", List(&Text)),
    ("entryPoint", Arguments),
    ("environment", Pairs("name")),
    (
        "environmentFiles",
        List(&Object(&[("type", Choice(&["s3"])), ("value", Text)], &["type", "value"])),
    ),
    ("essential", Boolean),
    (
        "extraHosts",
        List(&Object(&[("hostname", Text), ("ipAddress", Text)], &["hostname", "ipAddress"])),
    ),
    ("firelensConfiguration", FIRELENS),
    ("healthCheck", HEALTH_CHECK),
    ("hostname", Text),
    ("image", Text),
    ("interactive", Boolean),
    ("links", List(&Text)),
    ("linuxParameters", LINUX),
    ("logConfiguration", LOGS),
    ("memory", Whole),
    ("memoryReservation", Whole),
    ("mountPoints", List(&MOUNT)),
    ("name", Text),
    ("portMappings", List(&PORT)),
    ("privileged", Boolean),
    ("pseudoTerminal", Boolean),
    ("readonlyRootFilesystem", Boolean),
    ("repositoryCredentials", Object(&[("credentialsParameter", Text)], &["credentialsParameter"])),
    ("resourceRequirements", List(&RESOURCE)),
    ("restartPolicy", RESTART_POLICY),
    ("secrets", SECRETS),
    ("startTimeout", Whole),
    ("stopTimeout", Whole),
    ("systemControls", List(&Object(&[("namespace", Text), ("value", Text)], &[]))),
    ("ulimits", List(&ULIMIT)),
    ("user", Text),
    ("versionConsistency", Choice(&["enabled", "disabled"])),
    ("volumesFrom", List(&Object(&[("readOnly", Boolean), ("sourceContainer", Text)], &[]))),
    ("workingDirectory", Text),
];

const SWITCH: Kind = Choice(&["ENABLED", "DISABLED"]);

const CONSTRAINT: Kind = Object(&[("expression", Text), ("type", Choice(&["memberOf"]))], &[]);

const PROXY: Kind = Object(
    &[("containerName", Text), ("properties", Pairs("name")), ("type", Choice(&["APPMESH"]))],
    &["containerName"],
);

const PLATFORM: Kind = Object(
    &[
        ("cpuArchitecture", Choice(&["ARM64", "X86_64"])),
        ("operatingSystemFamily", OpenChoice(&["LINUX"])),
    ],
    &[],
);

const VOLUME: Kind = Object(
    &[
        ("configuredAtLaunch", Boolean),
        ("dockerVolumeConfiguration", DOCKER_VOLUME),
        ("efsVolumeConfiguration", EFS_VOLUME),
        ("fsxWindowsFileServerVolumeConfiguration", FSX_VOLUME),
        ("host", Object(&[("sourcePath", Text)], &[])),
        ("name", Text),
        ("s3filesVolumeConfiguration", S3_VOLUME),
    ],
    &["name"],
);

const DOCKER_VOLUME: Kind = Object(
    &[
        ("autoprovision", Boolean),
        ("driver", Text),
        ("driverOpts", Map),
        ("labels", Map),
        ("scope", Choice(&["shared", "task"])),
    ],
    &[],
);

const EFS_VOLUME: Kind = Object(
    &[
        ("authorizationConfig", Object(&[("accessPointId", Text), ("iam", SWITCH)], &[])),
        ("fileSystemId", Text),
        ("rootDirectory", Text),
        ("transitEncryption", SWITCH),
        ("transitEncryptionPort", Whole),
    ],
    &["fileSystemId"],
);

const FSX_VOLUME: Kind = Object(
    &[
        ("authorizationConfig", Object(&[("credentialsParameter", Text), ("domain", Text)], &[])),
        ("fileSystemId", Text),
        ("rootDirectory", Text),
    ],
    &["authorizationConfig", "fileSystemId", "rootDirectory"],
);

const S3_VOLUME: Kind = Object(
    &[
        ("accessPointArn", Text),
        ("fileSystemArn", Text),
        ("rootDirectory", Text),
        ("transitEncryptionPort", Whole),
    ],
    &["fileSystemArn"],
);

const DEPENDENCY: Kind = Object(
    &[("condition", Choice(&["COMPLETE", "HEALTHY", "START", "SUCCESS"])), ("containerName", Text)],
    &["condition", "containerName"],
);

const FIRELENS: Kind =
    Object(&[("options", Map), ("type", Choice(&["fluentbit", "fluentd"]))], &["type"]);

const HEALTH_CHECK: Kind = Object(
    &[
        ("command", Arguments),
        ("interval", Whole),
        ("retries", Whole),
        ("startPeriod", Whole),
        ("timeout", Whole),
    ],
    &["command"],
);

const LINUX: Kind = Object(
    &[
        ("capabilities", Object(&[("add", List(&Text)), ("drop", List(&Text))], &[])),
        ("devices", List(&DEVICE)),
        ("initProcessEnabled", Boolean),
        ("maxSwap", Whole),
        ("sharedMemorySize", Whole),
        ("swappiness", Whole),
        ("tmpfs", List(&TMPFS)),
    ],
    &[],
);

const DEVICE: Kind = Object(
    &[("containerPath", Text), ("hostPath", Text), ("permissions", List(&Text))],
    &["hostPath"],
);

const TMPFS: Kind = Object(
    &[("containerPath", Text), ("mountOptions", List(&Text)), ("size", Whole)],
    &["containerPath", "size"],
);

const LOG_DRIVER: Kind = Choice(&[
    "awsfirelens",
    "awslogs",
    "fluentd",
    "gelf",
    "journald",
    "json-file",
    "splunk",
    "syslog",
]);

const LOGS: Kind = Object(
    &[("logDriver", LOG_DRIVER), ("options", Map), ("secretOptions", SECRETS)],
    &["logDriver"],
);

const MOUNT: Kind =
    Object(&[("containerPath", Text), ("readOnly", Boolean), ("sourceVolume", Text)], &[]);

const PORT: Kind = Object(
    &[
        ("appProtocol", Text),
        ("containerPort", Whole),
        ("containerPortRange", Text),
        ("hostPort", Whole),
        ("name", Text),
        ("protocol", Choice(&["tcp", "udp"])),
    ],
    &[],
);

/// A GPU that is shared has no `value`.
const RESOURCE: Kind =
    Object(&[("sharingStrategy", SHARING), ("type", Text), ("value", Text)], &["type"]);

const SHARING: Kind =
    Object(&[("nvidiaMps", Object(&[("maxComputePercent", Whole), ("memory", Whole)], &[]))], &[]);

const RESTART_POLICY: Kind = Object(
    &[("enabled", Boolean), ("ignoredExitCodes", List(&Whole)), ("restartAttemptPeriod", Whole)],
    &["enabled"],
);

const SECRETS: Kind = List(&Object(&[("name", Text), ("valueFrom", Text)], &["name", "valueFrom"]));

const ULIMIT: Kind = Object(
    &[("hardLimit", Whole), ("name", Text), ("softLimit", Whole)],
    &["hardLimit", "name", "softLimit"],
);
