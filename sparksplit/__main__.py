from sparksplit.cli.main import main

main()
