from promus_cli import main

main()
