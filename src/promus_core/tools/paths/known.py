"""Where programs keep credentials, and the files that they run by themselves."""

# ruff: noqa: SIM905

IN_HOME = """
    .ssh .gnupg .password-store .pki .age .netrc .authinfo .authinfo.gpg .git-credentials
    .git-credential-cache .Xauthority .1password .vault-token .pgpass .my.cnf .env
    .aws .azure .kube .docker .oci .terraform.d .terraformrc .pulumi .fly .s3cfg .boto .gsutil
    .npmrc .yarnrc.yml .pypirc .gem/credentials .cargo/credentials .cargo/credentials.toml
    .m2/settings.xml .gradle/gradle.properties .cache/huggingface/token
    .cache/huggingface/stored_tokens .huggingface .kaggle .ollama/id_ed25519
    .ethereum .foundry/keystores .ape/accounts .brownie/accounts .bitcoin .electrum .lnd Monero
    .near-credentials .sui .aptos .ipfs .promus .ethagent
    .claude.json .claude.json.backup .codex .gemini .cursor/mcp.json
    .mozilla .thunderbird .var/app snap/firefox snap/chromium snap/brave snap/thunderbird
    .bash_history .zsh_history .zsh_sessions .bash_sessions .history .python_history
    .node_repl_history .psql_history .mysql_history
    Library/Keychains Library/Cookies Library/Safari Library/Ethereum Library/Containers
    Library/Mail Library/Messages
""".split()
IN_HOME += ["Library/Group Containers"]

# People export their API keys in these, so they are hidden as well as unwritable.
SHELL_START_UP = """
    .profile .bashrc .bash_profile .bash_login .bash_logout .bash_aliases .bashrc.d .zshenv
    .zprofile .zshrc .zlogin .zlogout .cshrc .tcshrc .kshrc .login .xprofile .pam_environment
""".split()

# In ~/.config, and on macOS also in ~/Library/Application Support.
IN_CONFIG = """
    gcloud gh hub glab-cli git/credentials op doctl hcloud rclone sops age containers/auth.json
    solana Exodus anthropic Claude github-copilot io.datasette.llm pypoetry/auth.toml
    google-chrome google-chrome-beta chromium BraveSoftware microsoft-edge vivaldi opera mozilla
    Google Firefox Arc com.operasoftware.Opera Bitcoin
    Signal Slack discord Bitwarden 1Password Code/User/globalStorage
    fish nushell environment.d
""".split()
IN_CONFIG += ["Ledger Live", "Microsoft Edge", "Telegram Desktop"]

IN_DATA = (
    "keyrings kwalletd python_keyring gopass uv/credentials fish atuin TelegramDesktop".split()
)

# The rest of Claude Code's folder stays readable, since its skills hold scripts.
IN_CLAUDE = """
    .credentials.json .claude.json settings.json settings.local.json history.jsonl projects
    backups shell-snapshots session-env file-history ide
""".split()

NAMED_BY_VARIABLES = """
    PROMUS_HOME PROMUS_OPERATOR_KEYSTORE GNUPGHOME PASSWORD_STORE_DIR NETRC XAUTHORITY IPFS_PATH
    AWS_SHARED_CREDENTIALS_FILE AWS_CONFIG_FILE AWS_WEB_IDENTITY_TOKEN_FILE AZURE_CONFIG_DIR
    GOOGLE_APPLICATION_CREDENTIALS CLOUDSDK_CONFIG KUBECONFIG DOCKER_CONFIG GH_CONFIG_DIR
    ETH_KEYSTORE CREDENTIALS_DIRECTORY
""".split()

SYSTEM_SECRETS = """
    /etc/shadow /etc/shadow- /etc/gshadow /etc/gshadow- /etc/ssl/private /etc/krb5.keytab
    /etc/ssh/ssh_host_rsa_key /etc/ssh/ssh_host_ecdsa_key /etc/ssh/ssh_host_ed25519_key
    /etc/letsencrypt /etc/wireguard /etc/NetworkManager/system-connections /Library/Keychains
    /run/secrets /run/credentials /run/user /var/run/secrets
""".split()

# These show a process's environment, memory and open files.
PROCESS_VIEWS = ["/proc", "/dev/fd"]

RUN_FROM_HOME = [".gitconfig", "Library/LaunchAgents"]
RUN_FROM_CONFIG = ["git", "autostart", "systemd"]
RUN_FROM_SYSTEM = """
    /etc/profile /etc/profile.d /etc/bash.bashrc /etc/bashrc /etc/zsh /etc/zshenv /etc/zprofile
    /etc/zshrc /etc/environment /etc/gitconfig
""".split()
