from bench._cli.app import main

main()
