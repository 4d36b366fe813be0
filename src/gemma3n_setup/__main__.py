from gemma3n_setup.cli.main import main

main()
