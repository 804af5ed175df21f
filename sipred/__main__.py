from sipred.cli.main import main

main()
